// The forms that flash a gateway or a reader.

import { h } from "../dom.js";
import { state } from "../state.js";
import { stored } from "../stored.js";
import { field, select } from "../widgets.js";
import { busy, startJob } from "./jobs.js";

export function gatewayForm(urged) {
  const anchors = [["", "No"], ...anchorChoices()];
  const chosen = anchors.find(([id]) => id === stored.gatewayAnchor)?.[0] ?? "";
  const choice = select(anchors, chosen, (anchor) => (stored.gatewayAnchor = anchor), { name: "anchor" });
  return flashForm("gateway", field("Is the gateway also an anchor?", choice), "Flash the gateway", urged);
}

export function readerForm(urged) {
  const waiting = state.anchors.find((anchor) => anchor.state !== "up")?.anchor;
  const choice = select(anchorChoices(), waiting ?? state.site.anchors[0].id, () => {}, { name: "anchor" });
  return flashForm("reader", field("Plug in the board that will be", choice), "Flash the reader", urged);
}

function anchorChoices() {
  return state.site.anchors.map(({ id }) => [id, id]);
}

function flashForm(role, choice, label, urged) {
  const onsubmit = (event) => {
    event.preventDefault();
    const { anchor, ssid, password } = Object.fromEntries(new FormData(event.target));
    return startJob("flash", { role, anchor: anchor || null, ssid: ssid || null, password });
  };
  const wifi = h(
    "div.row",
    field("Wi-Fi network", h("input", { name: "ssid", placeholder: "If it has Wi-Fi", autocomplete: "off" })),
    field("Wi-Fi password", h("input", { name: "password", type: "password", autocomplete: "off" })),
  );
  const button = h("button", { class: urged && "primary", disabled: busy() }, label);
  return h("form.stack", { onsubmit }, choice, !state.status.gateway.wifi_known && wifi, button);
}
