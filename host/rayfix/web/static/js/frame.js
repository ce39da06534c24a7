// What surrounds every page: header, tabs, banners, map controls and toasts.
import { canSound, wantsSound } from "./alerts/notice.js";
import { h } from "./dom.js";
import { moveQuestion } from "./editor/moves.js";
import { icon } from "./icons.js";
import { fit, viewOtherFloor, zoom } from "./map/map.js";
import { canEdit, changed, floorName, state } from "./state.js";
import { iconButton, segments } from "./widgets.js";

const GATEWAY = {
  live: ["good", "Live"],
  connecting: ["muted", "Connecting"],
  silent: ["bad", "Gateway silent"],
  deaf: ["bad", "Not hearing"],
  flashing: ["warn", "Flashing"],
  replaying: ["muted", "Replaying"],
  finished: ["muted", "Replay finished"],
  absent: ["muted", "No gateway"],
};

export function header() {
  const { gateway, simulated } = state.status;
  const [tone, label] = state.connected ? GATEWAY[gateway.state] : ["bad", "Disconnected"];
  return [
    h("img", { src: "icon.svg", alt: "rayfix" }),
    h("h1.clip", state.site.name),
    simulated && h("span.pill.muted", "Simulated"),
    h("span.grow"),
    h("span.pill", { class: tone, title: gateway.message }, h("span.dot"), label),
  ];
}

export function tabs(pages, shown) {
  const alerts = state.alerts.active.length;
  return Object.entries(pages).map(([name, page]) =>
    h(
      "a",
      { href: `#${name}`, "aria-current": page === shown && "page" },
      icon(page.icon),
      page.title,
      name === "alerts" && alerts > 0 && h("span.count", alerts),
    ),
  );
}

export function banners() {
  const { problem, advice, gateway } = state.status ?? {};
  return [
    !state.connected && h("p.note.bad", "The connection to rayfix is lost, so this page is out of date. Trying again."),
    problem && h("p.note.bad", problem),
    gateway?.state === "deaf" && !problem?.includes(gateway.message) && h("p.note.bad", gateway.message),
    canEdit() && moveQuestion(),
    advice &&
      canEdit() &&
      h("p.note.warn", advice, " ", /train|flash/i.test(advice) && h("a", { href: "#model" }, "Open the model")),
    wantsSound() && !canSound() && h("p.note.warn", "Tap the page once, or alerts can't sound."),
  ];
}

export function showFloor(id) {
  if (id === state.floor || !state.site.floors.some((floor) => floor.id === id)) return;
  state.floor = id;
  viewOtherFloor();
  changed();
}

export function mapControls() {
  const floors = state.site.floors.map((floor) => [floor.id, floorName(floor.id)]);
  return [
    floors.length > 1 && h("div.floating.floors", segments(floors, state.floor, showFloor)),
    h(
      "div.floating.zoom",
      iconButton("plus", "Zoom in", () => zoom(1.5), { class: "desktop" }),
      iconButton("minus", "Zoom out", () => zoom(1 / 1.5), { class: "desktop" }),
      iconButton("fit", "Show the whole floor", fit),
    ),
  ];
}

export function toasts() {
  return state.toasts.map(({ message, tone }) => h("p.floating", { class: tone }, message));
}
