// Asks why an anchor isn't where it was for the survey or the traffic, whether it was dragged or edited by hand.
import { h } from "../dom.js";
import { anchorName, state, toast } from "../state.js";
import { explainMove } from "./saving.js";

export function moveQuestion() {
  const [anchor] = state.displaced;
  if (!anchor) return false;
  const name = anchorName(anchor);
  const answer = (moved, outcome) => async () => {
    await explainMove(anchor, moved);
    toast(`The older readings from ${name} ${outcome}.`);
  };
  const question = state.status.survey.exists
    ? `${name} isn't where it was for the survey. Which is it? Until you say, a new model may leave it out.`
    : `${name} isn't where it was for the traffic that is kept. Which is it? Until you say, nothing is learnt of it.`;
  return h(
    "div.note.warn.stack",
    { key: anchor },
    h("p", question),
    h(
      "div.row.wrap",
      h("button", { onclick: answer(true, "are set aside") }, "The reader moved"),
      h("button", { onclick: answer(false, "still count") }, "The drawing was wrong"),
    ),
  );
}
