// The controls that pick a tag and a period.
import { h } from "../dom.js";
import { localTime } from "../format.js";
import { byName, found, noMatch, searchField } from "../search.js";
import { changed, state, tagIndex, tagName } from "../state.js";
import { field, segments, select, titled } from "../widgets.js";
import { choose, view } from "./view.js";

const SPANS = [
  [3600, "Hour"],
  [86400, "Day"],
  [7 * 86400, "Week"],
  [Infinity, "All"],
];
const MOST_MATCHES = 20;
let typed = "";
let known = { tags: [] };

export function choices() {
  const tags = knownTags();
  const options = [["", "All tags"], ...tags.map(({ id, label }) => [id, label])];
  const gone = view.tag && !tags.some(({ id }) => id === view.tag) ? [[view.tag, "Choose a tag"]] : [];
  // A menu keeps its place, not its value, when its options change. The key makes it anew then.
  const key = gone.length + known.ids;
  return [
    searchField("Find a tag", typed, tags.length, type),
    h("div", typed.trim() !== "" && matches(tags)),
    field("Tag", select([...gone, ...options], view.tag ?? "", pick, { key })),
    segments(SPANS, view.span, (span) => choose({ span })),
    timeField("From", "start"),
    timeField("To", "end"),
  ];
}

/** The logged tags and the listed ones, in order. There may be thousands, so they are sorted only when they change. */
function knownTags() {
  const [{ logged }, { site }] = [view, state];
  if (known.logged !== logged || known.site !== site) {
    const names = new Map(logged.map(({ tag, name }) => [tag, name]));
    const nameOf = (id) => (tagIndex(id) === undefined ? (names.get(id) ?? id) : tagName(id));
    const ids = new Set([...names.keys(), ...site.tags.map(({ id }) => id)]);
    const tags = [...ids].map((id) => ({ id, name: nameOf(id) })).sort((a, b) => byName(a.name, b.name));
    const isShared = (name, at) => name === tags[at - 1]?.name || name === tags[at + 1]?.name;
    const label = ({ id, name }, at) => (isShared(name, at) ? `${name} (${id})` : name);
    known = { logged, site, tags: tags.map((tag, at) => ({ ...tag, label: label(tag, at) })) };
    known.ids = tags.map(({ id }) => id).join("\n");
  }
  return known.tags;
}

function type(text) {
  typed = text;
  changed();
}

function pick(tag) {
  typed = "";
  choose({ tag: tag || null });
}

function matches(tags) {
  const all = found(tags, typed, ({ id, name }) => [name, id]);
  const item = ({ id, name }) =>
    h("li", h("button.item", { onclick: () => pick(id) }, titled(name, id !== name && id)));
  if (!all.length) return noMatch(typed);
  return [
    h("ul.list", all.slice(0, MOST_MATCHES).map(item)),
    all.length > MOST_MATCHES && h("small", `And ${(all.length - MOST_MATCHES).toLocaleString()} more: type on.`),
  ];
}

function timeField(label, key) {
  const onchange = ({ target }) => choose({ span: null, [key]: new Date(target.value) / 1000 });
  return h(
    "label.row",
    h("small.lead", label),
    h("input", { type: "datetime-local", value: localTime(view[key]), onchange }),
  );
}
