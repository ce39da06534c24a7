// What the model has learnt from tags that walk about, and the controls of that.
import { h } from "../dom.js";
import { edit } from "../editor/saving.js";
import { duration, plural } from "../format.js";
import { showFloor } from "../frame.js";
import { pointOf } from "../map/geometry.js";
import { theme } from "../map/theme.js";
import { anchorName, floorName, onFloor, state } from "../state.js";
import { bar, checkbox, figures } from "../widgets.js";
import { busy, jobProgress, startJob } from "./jobs.js";

export function learning() {
  const { learning: status, model } = state.status;
  const onchange = ({ target: { checked } }) => edit((site) => (site.learning = checked));
  const canStart = ["gathering", "paused"].includes(status.state) && !busy();
  return h(
    "section",
    h("h3", "Learning"),
    checkbox("Learn from the tags that walk about", { checked: state.site.learning, onchange }),
    model?.lesson && lesson(model.lesson),
    trueErrors(),
    status.fraction != null && bar(status.fraction),
    h("p", { class: status.state === "blocked" ? "note warn" : "muted" }, status.message),
    status.walked_s > 0 && h("small", `${duration(status.walked_s)} of walking is kept, with no names or times.`),
    jobProgress("adopt"),
    h("button", { disabled: !canStart, onclick: () => startJob("learn") }, "Learn now"),
  );
}

function lesson({ walked_s: walkedSeconds, places, changes, survey_point: point }) {
  return [
    figures([duration(walkedSeconds), "of walking learnt"], [plural(places, "place"), "where tags rested"]),
    changes.map(({ message }) => h("p.note.warn", withLabels(message))),
    point && surveyHint(point),
  ];
}

/** Name anchors as the map does. A model knows only the ids. */
function withLabels(message) {
  return message.replace(/(Anchors? | and )(\S+)/g, (_, before, id) => before + anchorName(id));
}

function surveyHint({ x, y, floor }) {
  const place = `x ${x.toFixed(1)}, y ${y.toFixed(1)}${state.site.floors.length > 1 ? `, ${floorName(floor)}` : ""}`;
  const link = h("a", { href: "#survey", onclick: () => showFloor(floor) }, "survey");
  const advice = state.status.survey.exists
    ? ["So ", link, " a point there."]
    : ["Carry a tag about there, or ", link, "."];
  return h("p.muted", `Counting where tags have been, least is known at the ring on the map: ${place}. `, advice);
}

export function drawSurveyPoint(painter) {
  const point = state.status.model?.lesson?.survey_point;
  if (!point || !onFloor(point)) return;
  painter.circle(pointOf(point), 9, { stroke: theme.text, width: 2, dash: [4, 3] });
  painter.label("Would help", pointOf(point), { offset: [0, -19] });
}

/** Only the demo knows where its people really are. */
export function trueErrors() {
  const all = state.status.true_errors;
  if (!all.length) return null;
  const worst = Math.max(...all.map(({ error }) => error));
  const row = ({ walked_s: seconds, error }) => [
    h("span.clip", seconds ? `After ${duration(seconds)}` : "At the start"),
    bar(error / worst),
    h("span.number", `${error.toFixed(2)} m`),
  ];
  return [
    h("small", "Mean error as people walk (simulated)"),
    h("div.bars", [all[0], ...all.slice(1).slice(-5)].map(row)),
  ];
}
