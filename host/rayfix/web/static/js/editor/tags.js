// Step 6: the tags to follow.
import { h } from "../dom.js";
import { plural } from "../format.js";
import { tagColour } from "../map/markers.js";
import { state } from "../state.js";
import { nameInput, removeButton } from "../widgets.js";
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
    removeButton(`Stop following ${tag.id}`, () => removeFrom("tags", tag)),
  );
}
