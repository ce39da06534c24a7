// Step 6: the tags to follow.
import { send } from "../api.js";
import { ask, tell } from "../dialog.js";
import { h } from "../dom.js";
import { plural } from "../format.js";
import { tagColour } from "../map/markers.js";
import { groupNames, setting, state } from "../state.js";
import { bullets, field, form, iconButton, nameInput, removeButton, select } from "../widgets.js";
import { picker, startListening, stopListening } from "./picker.js";
import { edit, entryOf, removeFrom } from "./saving.js";

const view = { open: null };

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
  const isOpen = view.open === tag.id;
  const summary = [...tag.groups, tag.home && `home: ${tag.home}`].filter(Boolean).join(" · ");
  const toggle = setting(view, { open: isOpen ? null : tag.id });
  return h(
    "li",
    h(
      "div.item",
      h("span.dot.tag", { style: `color: ${tagColour(tag.id)}` }),
      nameInput(tag.name ?? tag.id, `Name of ${tag.id}`, (name) => change(tag, () => ({ name: name || undefined }))),
      iconButton("edit", `Groups and home zone of ${tag.id}`, toggle, { "aria-expanded": String(isOpen) }),
      removeButton(`Stop following ${tag.id}`, () => remove(tag)),
    ),
    isOpen ? details(tag) : summary !== "" && h("small.clip.detail", summary),
  );
}

/** Save the keys that `keysFor` gives for the tag as it is by then. */
function change(tag, keysFor) {
  return edit((site) => {
    const entry = entryOf(site.tags, "id", tag.id);
    Object.assign(entry, keysFor(entry));
  });
}

function details(tag) {
  const setMember = (group, isMember) =>
    change(tag, ({ groups }) => ({
      groups: [...groups.filter((other) => other !== group), ...(isMember ? [group] : [])],
    }));
  const groupButton = (group) => {
    const isMember = tag.groups.includes(group);
    return h("button", { "aria-pressed": String(isMember), onclick: () => setMember(group, !isMember) }, group);
  };
  const zones = [["", "None"], ...state.site.zones.map(({ name }) => [name, name])];
  const onchange = ({ target }) => {
    const home = target.value || undefined;
    target.value = tag.home ?? ""; // until it is saved
    return change(tag, () => ({ home }));
  };
  return h(
    "div.stack.detail",
    field("Home zone", select(zones, tag.home ?? "", null, { onchange })),
    h("small", "Groups, for alert rules"),
    h("div.row.wrap", groupNames().map(groupButton)),
    form(
      ".row",
      ({ group }) => setMember(group.trim(), true),
      h("input", { name: "group", placeholder: "New group", "aria-label": "New group", required: true }),
      h("button", "Join"),
    ),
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
