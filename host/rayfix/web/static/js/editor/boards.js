// Step 5: putting the firmware on the gateway, and then on each reader.
import { h } from "../dom.js";
import { gatewayForm, readerForm } from "../model/flashing.js";
import { jobProgress } from "../model/jobs.js";
import { state } from "../state.js";
import { updateControls } from "./updates.js";

export const boardsStep = {
  title: "Boards",

  summary() {
    const up = state.anchors.filter((anchor) => anchor.state === "up").length;
    return up > 0 && `${up} of ${state.site.anchors.length} up`;
  },

  panel() {
    const { gateway } = state.status;
    if (!hasOwnReaders()) return h("p.muted", "The gateway runs on this computer, so there is nothing to flash.");
    if (!state.site.anchors.length) return h("p.muted", "Place the anchors first: the gateway is given their names.");
    const ready = ["live", "deaf"].includes(gateway.state) && !gateway.unknown_anchors.length;
    const lacking = `It doesn't know ${gateway.unknown_anchors.join(", ")} yet.`;
    return [
      jobProgress("flash"),
      h("h3", "The gateway, which stays plugged in"),
      h("p.muted", gateway.message, " ", gateway.unknown_anchors.length > 0 && lacking),
      gatewayForm(!ready),
      ready && [h("h3", "Each reader in turn"), readerForm(state.anchors.some((anchor) => anchor.state !== "up"))],
      updateControls(),
    ];
  },
};

/** Whether the anchors are boards that rayfix flashes, and not ESPresense nodes or another program's. */
export function hasOwnReaders() {
  const { gateway } = state.status;
  return !gateway.on_host || gateway.has_board;
}
