// The site editor: six steps, each with its own part of the panel and its own use of the map.
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { holdStill } from "../map/map.js";
import { changed, state } from "../state.js";
import { dock, iconButton } from "../widgets.js";
import { anchorsStep } from "./anchors.js";
import { boardsStep } from "./boards.js";
import { coordinates, drawReference, drawRulers, referenceNote } from "./guides.js";
import { planStep } from "./plan.js";
import { reloadSite, undo } from "./saving.js";
import { tagsStep } from "./tags.js";
import { wallsStep } from "./walls.js";
import { zonesStep } from "./zones.js";

const steps = [planStep, anchorsStep, wallsStep, zonesStep, boardsStep, tagsStep];
let step = planStep;
let pointer = null;

export const editorPage = {
  title: "Site",
  icon: "site",
  steady: true,
  panel: () => [heading(), steps.map(stepSection)],
  leave: () => step.leave?.(),
  aiming: () => step.aiming?.(),
  doubleTap: (point) => step.doubleTap?.(point),
  drawMoving: (painter) => step.draw?.(painter),

  enter() {
    pointer = null;
    step.enter?.();
    reloadSite();
  },

  drawStill(painter) {
    drawReference(painter, step.comparing?.());
    drawRulers(painter);
  },

  overlay() {
    const hint = step.hint?.();
    return step.welcome?.() || (hint && dock(hint));
  },

  hover(point) {
    pointAt(point);
    step.sketch?.hover(point);
  },

  // The view must not refit itself to each new point while someone is drawing.
  tap(point) {
    holdStill();
    pointAt(point);
    return step.tap?.(point);
  },

  grab(start) {
    const held = step.grab?.(start);
    if (!held) return null;
    holdStill();
    return { ...held, move: (point) => held.move(pointAt(point)) };
  },
};

function pointAt(point) {
  pointer = point;
  changed();
  return point;
}

function open(next) {
  step.leave?.();
  step = next;
  step.enter?.();
  changed();
  // The step that has folded up above it may have pulled it out of sight.
  requestAnimationFrame(() => document.querySelector(".fold > [aria-expanded=true]")?.scrollIntoView());
}

// In the middle of a line, the last change is its last point.
function heading() {
  const tracing = step.sketch?.draft;
  const last = tracing ? "the last point" : state.undo?.label;
  return h(
    "section.pinned",
    h(
      "div.row",
      h(
        "div.grow",
        h("div.row", h("h2.grow", "Site"), pointer && h("small.coordinates.number", coordinates(pointer))),
        h("small.clip", { title: last }, last ? `Undo: ${last}` : "Each change is saved at once."),
      ),
      iconButton("undo", "Undo the last change", tracing ? () => step.sketch.undoPoint() : undo, { disabled: !last }),
    ),
  );
}

function stepSection(shown, index) {
  const summary = shown.summary();
  const next = steps[index + 1];
  const onward = next
    ? h("button", { onclick: () => open(next) }, `Next: ${next.title.toLowerCase()}`)
    : [
        h("a.button.primary", { href: "#model" }, "Next: let it learn"),
        h("a.button", { href: "#survey" }, "Or survey, to start sooner"),
      ];
  return h(
    "section.fold",
    h(
      "button.item",
      { onclick: () => open(shown), "aria-expanded": String(shown === step) },
      h("span.step", { class: summary && "done" }, summary ? icon("check") : index + 1),
      h("strong.grow", shown.title),
      h("small", summary || (shown.optional && "optional")),
    ),
    shown === step && [shown.panel(), shown.draw && referenceNote(), onward],
  );
}
