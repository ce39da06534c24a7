// Step 6: the tags to follow.
import { send } from "../api.js";
import { ask, tell } from "../dialog.js";
import { h } from "../dom.js";
import { plural } from "../format.js";
import { tagColour } from "../map/markers.js";
import { state } from "../state.js";
import { bullets, nameInput, removeButton } from "../widgets.js";
import { picker, startListening, stopListening } from "./picker.js";
import { edit, entryOf, removeFrom } from "./saving.js";

export const tagsStep = {
  title: "Tags",
  summary: () => state.site.tags.length > 0 && plural(state.site.tags.length, "tag"),
  enter: startListening,
  leave: stopListening,

  panel: () => [
    h("p.muted", "Only the tags listed here are followed. Hold yours next to an anchor, and it will be the strongest."),
    h("ul.list", state.site.tags.map(listedItem)),
    picker(),
  ],
};

function listedItem(tag) {
  const rename = (name) => edit((site) => (entryOf(site.tags, "id", tag.id).name = name || undefined));
  return h(
    "li.item",
    h("span.dot.tag", { style: `color: ${tagColour(tag.id)}` }),
    nameInput(tag.name ?? tag.id, `Name of ${tag.id}`, rename),
    removeButton(`Stop following ${tag.id}`, () => remove(tag)),
  );
}

// The tag leaves the site first, or it would be logged again as soon as it was heard.
async function remove(tag) {
  const name = tag.name ?? tag.id;
  await removeFrom("tags", tag);
  const offer = h(
    "p",
    `${name} is no longer listed, but the log still says where they have been. Erasing that can't be undone.`,
  );
  await ask(`Erase ${name}'s history too?`, offer, [["Erase the history", "danger"]], "Keep it");
  const { records, remains } = await send("POST", "history/erase", { tag: tag.id }).catch((refusal) => {
    throw new Error(`The history wasn't erased: ${refusal.message}. Undo the removal to try again.`);
  });
  const erased = records ? `${plural(records, "record")} went from the log.` : "The log had nothing of this tag.";
  await tell(`${name}'s history is erased`, [h("p", erased, " What remains:"), bullets(remains)]);
}
