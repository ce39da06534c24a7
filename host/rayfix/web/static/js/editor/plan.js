// Step 1: the floors, a picture of each, and its scale.
import { upload } from "../api.js";
import { h } from "../dom.js";
import { metres } from "../format.js";
import { icon } from "../icons.js";
import { corners, floorBounds, knownBounds, placedAnchors } from "../map/floor.js";
import { distance, toCentimetre } from "../map/geometry.js";
import { fit } from "../map/map.js";
import { placedPicture } from "../map/plans.js";
import { theme } from "../map/theme.js";
import { changed, currentFloor, floorName, setting, state } from "../state.js";
import { checkbox, field, form } from "../widgets.js";
import { floorsForm } from "./floors.js";
import { drawGhost, referenceBounds, referenceFloor } from "./guides.js";
import { edit, entryOf } from "./saving.js";

const TOGETHER = "the anchors, walls, zones and survey with it";
// `fresh`: nothing has been traced from this picture yet, so nothing should be scaled along with it.
const view = { floor: null, tool: null, ends: [], fresh: false, shift: null, together: false };

// A tool belongs to the floor on which it was taken up.
const tool = () => view.floor === state.floor && view.tool;
const take = (name, values) => setting(view, { floor: state.floor, tool: name, ends: [], ...values });

export const planStep = {
  title: "Floor plan",
  leave: setting(view, { tool: null, fresh: false }),
  aiming: () => tool() === "scale",
  comparing: () => tool() === "move",

  summary() {
    const box = placedPicture(currentFloor().plan)?.box;
    if (box) return !view.fresh && `${metres(box[2] - box[0])} wide`;
    return Boolean(currentFloor().outline) && "outline";
  },

  panel: () => [tool() === "scale" ? scaleForm() : pictureButtons(), tool() === "move" && moveForm(), floorsForm()],

  welcome() {
    if (currentFloor().plan || hasDrawing() || referenceFloor()) return null;
    return h(
      "div.floating.welcome.stack",
      h("h2", "Start with a picture of your floor"),
      h("p.muted", "A drawing, a screenshot or a photo of the fire plan will do. Or skip this and draw on the grid."),
      pictureButton("Choose a picture", "primary"),
    );
  },

  hint() {
    if (view.shift) return `${view.shift[0].toFixed(2)} m to the right, ${view.shift[1].toFixed(2)} m up`;
    if (tool() === "scale") return view.ends.length < 2 && "Tap both ends of a length that you know, such as a wall.";
    if (tool() !== "move") return null;
    const target = referenceFloor() && (movesAll() || !hasDrawing()) ? floorName(referenceFloor().id) : "what is drawn";
    return `Drag the ${movesAll() ? "floor" : "picture"} until it lines up with ${target}.`;
  },

  tap(point) {
    if (tool() !== "scale") return;
    view.ends = view.ends.length === 1 ? [view.ends[0], point] : [point];
    changed();
  },

  grab(start) {
    if (tool() !== "move") return null;
    const move = (point) => setting(view, { shift: toCentimetre([point[0] - start[0], point[1] - start[1]]) })();
    const cancel = setting(view, { shift: null });
    return { move, cancel, drop: () => view.shift && shiftBy(...view.shift).finally(cancel) };
  },

  draw(painter) {
    if (view.shift) drawShifted(painter);
    if (tool() !== "scale") return;
    painter.line(view.ends, { stroke: theme.accent, width: 3 });
    for (const end of view.ends) painter.circle(end, 6, { fill: theme.accent, stroke: theme.floor, width: 2 });
  },
};

function hasDrawing() {
  return corners().length + placedAnchors().length > 0;
}

function hasContent() {
  return hasDrawing() || state.status.survey.exists;
}

function pictureButton(label, emphasis) {
  const input = h("input", { type: "file", accept: "image/*", onchange: loadPicture });
  return h("label.button.grow", { class: emphasis }, icon("image"), label, input);
}

async function loadPicture({ target }) {
  const [file] = target.files;
  target.value = "";
  if (!file) return;
  const [shown, scale] = [state.floor, take("scale", { fresh: true })];
  const [left, bottom, right] = knownBounds() ?? referenceBounds() ?? floorBounds();
  const { image, width } = await upload("plan", file);
  const plan = { image, x: left, y: bottom, metres_per_pixel: Math.max(right - left, 1) / width };
  await edit((site) => (entryOf(site.floors, "id", shown).plan = plan));
  scale();
  fit();
}

function pictureButtons() {
  const moving = tool() === "move";
  const onclick = take(moving ? null : "move", { together: Boolean(referenceFloor()) && hasDrawing() });
  const lineUp = h("button.grow", { "aria-pressed": String(moving), onclick }, "Line up");
  const scale = h("button.grow", { onclick: take("scale") }, icon("ruler"), "Set the scale");
  if (!currentFloor().plan) {
    return [
      h("p.muted", "A picture gives you something to trace."),
      pictureButton("Load a picture"),
      hasDrawing() && h("div.row", scale, referenceFloor() && lineUp),
    ];
  }
  return [
    h("div.row", pictureButton("Replace"), h("button.grow", { onclick: removePicture }, icon("remove"), "Remove")),
    h("div.row", scale, lineUp),
  ];
}

function removePicture() {
  view.tool = null;
  return edit((_, floor) => delete floor.plan);
}

function movesAll() {
  return view.together || !currentFloor().plan;
}

function moveForm() {
  const onchange = ({ target }) => setting(view, { together: target.checked })();
  const length = (name, label) => field(label, h("input", { name, type: "number", step: "any", placeholder: "0" }));
  return [
    currentFloor().plan && hasContent() && checkbox(`Move ${TOGETHER}`, { checked: view.together, onchange }),
    form(
      ".row.bottom",
      ({ right, up }) => shiftBy(Number(right), Number(up)),
      length("right", "Metres to the right"),
      length("up", "Metres up"),
      h("button", "Move"),
    ),
  ];
}

function shiftBy(x, y) {
  if (movesAll()) return edit(() => {}, { x, y });
  return edit((_, { plan }) => ([plan.x, plan.y] = toCentimetre([plan.x + x, plan.y + y])));
}

function drawShifted(painter) {
  const shifted = (values) => values.map((value, index) => value + view.shift[index % 2]);
  const picture = placedPicture(currentFloor().plan);
  if (picture) painter.image(picture.source, shifted(picture.box), 0.5);
  if (movesAll()) drawGhost(painter, currentFloor(), { stroke: theme.accent, width: 2 }, shifted);
}

function scaleForm() {
  const cancel = h("button", { type: "button", onclick: setting(view, { tool: null }) }, "Cancel");
  if (view.ends.length < 2) {
    return h("div.row", h("p.grow", "Set the scale: tap both ends of a length that you know."), cancel);
  }
  const length = h("input", { name: "length", type: "number", step: "any", min: 0.1, required: true, autofocus: true });
  return form(
    ".stack",
    setScale,
    field("How many metres is that?", length),
    currentFloor().plan && hasContent() && checkbox(`Scale ${TOGETHER}`, { name: "together", checked: !view.fresh }),
    h("div.row", h("button.primary.grow", "Set the scale"), cancel),
  );
}

async function setScale({ length, together }) {
  const scale = Number(length) / distance(...view.ends);
  if (!Number.isFinite(scale)) throw new Error("Both ends are the same point. Tap two points far apart.");
  const { plan } = currentFloor();
  // The lower left corner stays where it is.
  const [x, y] = (plan ? [plan.x, plan.y] : floorBounds()).map((edge) => edge * (1 - scale));
  if (together || !plan) await edit(() => {}, { scale, x, y });
  else await edit((_, floor) => (floor.plan.metres_per_pixel *= scale));
  setting(view, { tool: null, fresh: false })();
  fit();
}
