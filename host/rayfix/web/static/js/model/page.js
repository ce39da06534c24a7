// Training, learning, the map of expected error, and putting the model on the gateway.
import { get } from "../api.js";
import { h } from "../dom.js";
import { metres } from "../format.js";
import { floorCells, rampColour } from "../map/cells.js";
import { changed, state } from "../state.js";
import { dock, figures, legend } from "../widgets.js";
import { gatewayForm } from "./flashing.js";
import { busy, jobProgress, startJob } from "./jobs.js";
import { drawSurveyPoint, learning } from "./learning.js";

const errors = { hash: null, floors: null, low: 0, high: 0 };

export const modelPage = {
  title: "Model",
  icon: "model",
  panel: () => [training(), learning(), gateway()],
  drawMoving: drawSurveyPoint,

  cells() {
    const { model } = state.status;
    const hash = model && !hasOtherAnchors(model) ? model.hash : null;
    if (hash !== errors.hash) loadErrors(hash);
    return floorCells(errors.floors, state.floor, (value) =>
      rampColour((value - errors.low) / (errors.high - errors.low)),
    );
  },

  overlay() {
    const title = state.status.model?.expected_error == null ? "Simulated error" : "Expected error";
    return errors.floors?.length > 0 && dock(h("span", title), legend(metres(errors.low), metres(errors.high)));
  },
};

async function loadErrors(hash) {
  Object.assign(errors, { hash, floors: null });
  if (hash === null) return;
  const floors = await get("model/errors");
  const values = Float64Array.from(floors.flatMap((floor) => floor.value)).sort();
  // The scale spans at least a metre, so that an even floor doesn't look alarming.
  const low = values[0];
  const high = Math.max(low + 1, values[Math.floor(values.length * 0.98)]);
  if (hash === errors.hash) Object.assign(errors, { floors, low, high });
  changed();
}

function training() {
  const { model, survey } = state.status;
  const urged = !model || model.changes.length > 0;
  const unsurveyed = [
    "No survey is needed: it starts from the anchors' places, and learns the rest. ",
    h("a", { href: "#survey" }, "A survey"),
    " makes it accurate sooner, or finer.",
  ];
  return h(
    "section",
    h("h2", "Model"),
    model ? description(model) : h("p.muted", "The model knows what each place sounds like."),
    !survey.exists && state.site.anchors.some(({ x }) => x != null) && h("p.muted", unsurveyed),
    h(
      "button",
      { class: urged && "primary", disabled: busy(), onclick: () => startJob("train") },
      model ? "Train again" : "Train",
    ),
    jobProgress("train"),
    model?.has_previous &&
      h("button", { disabled: busy(), onclick: () => startJob("model/return") }, "Return to the previous model"),
    jobProgress("return"),
  );
}

/** What was measured in training says nothing of anchors that have moved since. */
const hasOtherAnchors = (model) => model.changes.includes("anchors");

function accuracy(model) {
  const { expected_error: error, expected_right_zone: share } = hasOtherAnchors(model) ? {} : model;
  if (error != null) return [metres(error), "expected error"];
  return share == null ? ["Unknown", "expected error"] : [`${Math.round(100 * share)}%`, "in the right room"];
}

function description(model) {
  const { method, notes, changes, lesson } = model;
  const isShownBelow = (note) => lesson?.changes.some(({ message }) => message === note);
  return [
    figures(accuracy(model), [method, "method"]),
    changes.length > 0 && h("p.note.warn", `Changed since training: ${changes.join(", ")}.`),
    notes.filter((note) => !isShownBelow(note)).map((note) => h("p.muted", note)),
  ];
}

function gateway() {
  const { model, gateway: status } = state.status;
  const current = Boolean(model) && status.model === model.hash;
  const other = status.model ? "It runs another model." : "It has no model yet.";
  const running = status.on_host && status.has_board ? "" : current ? "It runs this model." : other;
  return h(
    "section",
    h("h3", "Gateway"),
    h("p.muted", status.message, " ", status.state === "live" && running),
    !status.on_host && status.has_board && model && gatewayForm(!current),
    jobProgress("flash"),
    current && h("a.button.primary", { href: "#live" }, "See the live map"),
  );
}
