// The guided survey. The server does the recording, so closing the tab loses nothing.

import { url } from "../api.js";
import { h } from "../dom.js";
import { loadSurvey } from "../events.js";
import { duration } from "../format.js";
import { showFloor } from "../frame.js";
import { icon } from "../icons.js";
import { isLocal } from "../live/share.js";
import { distance, pointOf, toCentimetre } from "../map/geometry.js";
import { holdStill, reach } from "../map/map.js";
import { anchorName, changed, floorName, onFloor, state, tagName } from "../state.js";
import { stored } from "../stored.js";
import { dock, field, form, segments, select } from "../widgets.js";
import { act, recording } from "./actions.js";
import { coverage, problem } from "./coverage.js";
import { drawProgress, drawSurveyed, gapCells } from "./drawing.js";
import { progress, waypoint } from "./progress.js";
import { selection } from "./selection.js";

const MODES = [
  ["point", "Stand"],
  ["walk", "Walk"],
  ["room", "Room"],
];
const HELP = {
  point: "Tap where you stand and wait for the countdown. Turn slowly on the spot, with the tag worn as usual.",
  walk: "Tap where you start, walk straight at a steady pace, and tap again at each turn and at the end.",
  room: "Name the room you are in, then walk all round it. This needs no plan, and gives rooms instead of positions.",
};
const SECONDS = [5, 10, 20, 30, 60];
const view = { tag: null, mode: "point", seconds: 10, roomSeconds: 60, ...JSON.parse(stored.survey ?? "{}") };

export const surveyPage = {
  title: "Survey",
  icon: "survey",
  cells: gapCells,
  drawMoving: drawProgress,
  aiming: () => selection.isActive() || mode() !== "room",
  grab: (start) => (selection.isActive() ? selection.grab(start) : null),
  panel: () => [
    heading(),
    state.surveyProblem && problem(),
    h("section", carriedTag() ? controls() : noTag()),
    state.survey && coverage(),
    phone(),
  ],

  overlay() {
    if (selection.isActive()) return dock(selection.hint());
    return carriedTag() && dock(recording() ? progress() : hint());
  },

  drawStill(painter) {
    drawSurveyed(painter, ring());
    selection.draw(painter);
  },

  enter() {
    state.surveying = true;
    loadSurvey();
  },

  leave() {
    state.surveying = false;
    selection.setActive(false);
  },

  tap(tapped) {
    if (selection.isActive()) return selection.tap(tapped);
    if (mode() === "room" || !carriedTag()) return;
    holdStill();
    const onRing = ring() && distance(pointOf(ring()), tapped) < reach();
    const [x, y] = toCentimetre(onRing ? pointOf(ring()) : tapped);
    const place = { tag: carriedTag(), x, y, floor: state.floor };
    return mode() === "walk" ? waypoint(place) : act("point", { ...place, seconds: view.seconds });
  },
};

/** The proposed point, while it is on offer. Only then is it drawn, and only then does a tap snap to it. */
function ring() {
  const { next } = state.survey ?? {};
  return next && onFloor(next) && mode() === "point" && !recording() && !selection.isActive() ? next : null;
}

function mode() {
  return recording()?.mode ?? view.mode;
}

function tagChoices() {
  return [...new Set([...state.site.tags.map((tag) => tag.id), ...state.status.survey.heard])];
}

function carriedTag() {
  return recording()?.tag ?? (tagChoices().includes(view.tag) ? view.tag : tagChoices()[0]);
}

function choose(values) {
  selection.setActive(false);
  stored.survey = JSON.stringify(Object.assign(view, values));
  changed();
}

// How the last action went, and the way to take it back, stay in sight however far the panel is scrolled.
function heading() {
  const { message, can_undo: canUndo } = state.status.survey;
  const note = message && h("p.note.grow", { class: message.ok ? "good" : "warn", role: "status" }, message.text);
  const undo = h(
    "button",
    { disabled: !canUndo, "aria-label": "Undo the last", onclick: () => act("undo") },
    icon("undo"),
    "Undo",
  );
  return h("section.pinned", h("div.row", note || h("h2.grow", "Survey"), undo));
}

function silence() {
  const { gateway, survey } = state.status;
  if (survey.heard.includes(carriedTag()) || recording()?.settle_s) return null;
  return h(
    "p.note.warn",
    gateway.state === "live" ? `No anchor has heard ${tagName(carriedTag())} lately.` : gateway.message,
  );
}

function unknownAnchors() {
  const { unknown_anchors: unknown, on_host: onHost, has_board: hasBoard, model } = state.status.gateway;
  // With no model, a gateway on this computer takes up a new anchor by itself.
  if (!unknown.length || (onHost && !model)) return null;
  const flashing = model && !onHost ? "Train again, and flash the gateway" : "Flash the gateway again";
  const remedy = hasBoard ? flashing : "Train again";
  const names = unknown.map(anchorName).join(", ");
  return h(
    "p.note.warn",
    `The ${model ? "model" : "gateway"} doesn't know ${names}, so the survey would miss that. ${remedy}.`,
  );
}

function noTag() {
  return h("p.muted", "A survey needs a tag to carry. ", h("a", { href: "#site" }, "Add one to the site"), ".");
}

function controls() {
  const key = mode() === "room" ? "roomSeconds" : "seconds";
  const lengths = (key === "seconds" ? SECONDS : [...SECONDS, 120, 300]).map((value) => [value, duration(value)]);
  const locked = { disabled: Boolean(recording()) };
  const tags = tagChoices().map((id) => [id, tagName(id)]);
  return [
    silence(),
    unknownAnchors(),
    segments(MODES, mode(), (chosen) => choose({ mode: chosen })),
    h("p.muted", HELP[mode()]),
    h(
      "div.row",
      field(
        "The tag you carry",
        select(tags, carriedTag(), (tag) => choose({ tag }), locked),
      ),
      mode() !== "walk" &&
        field(
          "Record for",
          select(lengths, view[key], (value) => choose({ [key]: +value }), locked),
        ),
    ),
    mode() === "room" && roomForm(),
  ];
}

function roomForm() {
  const record = ({ zone }) => act("room", { tag: carriedTag(), zone, floor: state.floor, seconds: view.roomSeconds });
  const input = { name: "zone", list: "rooms", placeholder: "Kitchen", "aria-label": "The room you are in" };
  return form(
    ".row",
    record,
    h("input", { ...input, required: true, autocomplete: "off" }),
    h(
      "datalist",
      { id: "rooms" },
      state.site.zones.map((zone) => h("option", { value: zone.name })),
    ),
    h("button.primary", { disabled: Boolean(recording()) }, "Record"),
  );
}

function hint() {
  const { next } = state.survey ?? {};
  if (mode() === "room") return "Name the room you are in.";
  if (mode() === "walk") return "Tap where you start.";
  if (!next) return "Tap where you stand.";
  if (onFloor(next)) return "Go to the ring and tap it, or tap wherever you stand.";
  return [
    `The next point is on ${floorName(next.floor)}.`,
    h("button", { onclick: () => showFloor(next.floor) }, "Show"),
  ];
}

function phone() {
  if (!isLocal()) return null;
  const advice = ["Start the server with ", h("code", "--listen 0.0.0.0:8000"), " to get a QR code for your phone."];
  const code = h("img.qr", { src: url("link.svg"), alt: "QR code of this page's link" });
  return h("section", h("h3", "Survey from a phone"), state.status.shared ? code : h("small", advice));
}
