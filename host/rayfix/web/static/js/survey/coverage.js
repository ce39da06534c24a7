// What the survey holds so far, and taking parts of it out.
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { plural } from "../format.js";
import { state } from "../state.js";
import { bar, figures, removeButton, sentence } from "../widgets.js";
import { act, recording } from "./actions.js";
import { selection } from "./selection.js";

export function coverage() {
  const { points, rooms, readings, covered } = state.survey;
  const select = () => selection.setActive(!selection.isActive());
  const selecting = { disabled: !points.length || Boolean(recording()), "aria-pressed": String(selection.isActive()) };
  return h(
    "section",
    figures(
      [points.length.toLocaleString(), points.length === 1 ? "place" : "places"],
      [readings.toLocaleString(), readings === 1 ? "reading" : "readings"],
      covered == null
        ? [rooms.length, rooms.length === 1 ? "room" : "rooms"]
        : [`${Math.round(100 * covered)}%`, "covered"],
    ),
    covered != null && [bar(covered, { colour: "var(--good)" }), h("small", "Amber is far from anywhere surveyed.")],
    rooms.length > 0 && h("ul.list", rooms.map(roomItem)),
    readings > 0 && h("div.row", h("button.grow", { ...selecting, onclick: select }, "Select points"), afreshButton()),
    h("a.button", { href: "#model", class: readings > 0 && "primary" }, "Next: train"),
  );
}

/** The survey can't be read. The page can mend what an edit of the site by hand may have done to it. */
export function problem() {
  const isMisfit = /outside the outline|one of the site's floors/.test(state.surveyProblem);
  return h(
    "section",
    h("p.note.bad", sentence(state.surveyProblem)),
    isMisfit &&
      h("button", { onclick: () => act("remove", { misfits: true }) }, "Set aside the readings that don't fit"),
    state.status.survey.exists && h("div.row", afreshButton()),
  );
}

function roomItem({ zone, readings }) {
  return h(
    "li.item",
    h("span.grow.clip", zone),
    h("small.number", plural(readings, "reading")),
    removeButton(`Remove the readings of ${zone}`, () => act("remove", { rooms: [zone] })),
  );
}

function afreshButton() {
  const onclick = async () => {
    const body = h("p", "The whole survey, of every floor, is set aside in survey.undone.csv. Undo brings it back.");
    await ask("Start the survey afresh?", body, [["Set it all aside", "danger"]]);
    await act("remove", { everything: true });
  };
  return h("button.grow", { disabled: Boolean(recording()), onclick }, "Start afresh");
}
