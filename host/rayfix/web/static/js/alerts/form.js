// The form that adds or changes one alert rule.
import { h } from "../dom.js";
import { edit } from "../editor/saving.js";
import { byName } from "../search.js";
import { changed, floorName, groupNames, setting, state, tagName } from "../state.js";
import { checkbox, field, form, select } from "../widgets.js";
import { DAYS, KINDS, ruleText, zonesOf } from "./kinds.js";

const UNITS = { 1: "seconds", 60: "minutes", 3600: "hours" };
// A choice of who or where is "key:name", with the key of the rule that it goes in.
const choice = (key, name = "") => `${key}:${name}`;
const named = (choices, key) =>
  choices.filter((one) => one.startsWith(choice(key))).map((one) => one.slice(key.length + 1));
const view = { draft: null, original: null };

export function isEditing() {
  return view.draft !== null;
}

/** Fill the form from a rule. Saving replaces the `original`, if there is one. */
export function startEditing(rule, original = null) {
  const unit = rule.seconds ? ([3600, 60].find((size) => rule.seconds % size === 0) ?? 1) : 60;
  const [from = "", until = ""] = rule.hours?.replace("24:00", "00:00").split("-") ?? [];
  const where = [
    ...["home", "outside"].filter((key) => rule[key]).map((key) => choice(key)),
    ...(rule.floor ? [choice("floor", rule.floor)] : []),
    ...zonesOf(rule).map((zone) => choice("zones", zone)),
  ];
  const draft = {
    enabled: true,
    ...rule,
    who: ["groups", "tags"].flatMap((key) => (rule[key] ?? []).map((name) => choice(key, name))),
    where: where.length ? where : state.site.zones.slice(0, 1).map(({ name }) => choice("zones", name)),
    amount: rule.seconds ? rule.seconds / unit : "",
    days: rule.days?.length ? rule.days : Object.keys(DAYS),
    timeZone: state.site.time_zone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
  };
  setting(view, { draft: { ...draft, unit: String(unit), from, until }, original })();
}

function set(key) {
  return (value) => {
    view.draft[key] = value;
    changed();
  };
}

function input(key, attributes) {
  return h("input", {
    key,
    value: view.draft[key] ?? "",
    oninput: ({ target }) => set(key)(target.value),
    ...attributes,
  });
}

export function ruleForm() {
  const { draft, original } = view;
  const kind = KINDS[draft.when];
  const kinds = Object.entries(KINDS).map(([when, { label }]) => [when, label]);
  const number = { type: "number", step: "any", min: 0 };
  const limits = Object.entries(kind.limits ?? {}).map(([key, label]) => field(label, input(key, number)));
  const noZones = h("p.note.warn", "The site has no zones yet. ", h("a", { href: "#site" }, "Draw one"), ".");
  return form(
    ".stack",
    save,
    h("h3", original ? "Change the rule" : "A new rule"),
    field("When", select(kinds, draft.when, set("when"))),
    kind.who && severalOf("who", "Who", "Any tag", whoChoices()),
    kind.where && severalOf("where", "Where", "Choose a place", whereChoices()),
    kind.where && !state.site.zones.length && noZones,
    kind.seconds &&
      h(
        "div.row",
        field(kind.seconds, input("amount", { ...number, required: kind.needsSeconds })),
        field("Unit", select(Object.entries(UNITS), draft.unit, set("unit"))),
      ),
    limits.length > 0 && h("div.row", limits),
    kind.hours && schedule(),
    checkbox("Switched on", { checked: draft.enabled, onchange: ({ target }) => set("enabled")(target.checked) }),
    h(
      "div.row",
      h("button.primary.grow", original ? "Save" : "Add"),
      h("button", { type: "button", onclick: setting(view, { draft: null }) }, "Cancel"),
    ),
  );
}

function whoChoices() {
  const tags = state.site.tags.map(({ id }) => [choice("tags", id), tagName(id)]).sort((a, b) => byName(a[1], b[1]));
  return [...groupNames().map((group) => [choice("groups", group), `Anyone in ${group}`]), ...tags];
}

function whereChoices() {
  const { floors, zones } = state.site;
  return [
    [choice("home"), "Their home zone"],
    [choice("outside"), "Outside"],
    ...floors.map(({ id }) => [choice("floor", id), floorName(id)]),
    ...zones.map(({ name }) => [choice("zones", name), name]),
  ];
}

/** A list for each thing chosen, and one more to add another. */
function severalOf(key, label, none, choices) {
  const chosen = view.draft[key];
  const list = (value, index) => {
    const choose = (picked) =>
      set(key)([...new Set(Object.assign([...view.draft[key]], { [index]: picked }))].filter(Boolean));
    const blank = chosen.length > Number(Boolean(value)) ? (value ? "Remove" : "Or…") : none;
    const attributes = { key: `${chosen} ${index}`, "aria-label": index ? `${label}, choice ${index + 1}` : label };
    return select([["", blank], ...choices], value, choose, attributes);
  };
  return h("div.field", h("small", label), [...chosen, ""].map(list));
}

function schedule() {
  const { from, until, days, timeZone } = view.draft;
  const toggle = (day) => Object.keys(DAYS).filter((other) => view.draft.days.includes(other) !== (other === day));
  const dayButton = ([day, label]) =>
    h(
      "button",
      { type: "button", "aria-pressed": String(days.includes(day)), onclick: () => set("days")(toggle(day)) },
      label,
    );
  const zones = () => [...new Set([timeZone, ...Intl.supportedValuesOf("timeZone")])].map((name) => [name, name]);
  return [
    h(
      "div.row",
      field("From", input("from", { type: "time", required: Boolean(until) })),
      field("Until", input("until", { type: "time", required: Boolean(from) })),
    ),
    h("div.days", Object.entries(DAYS).map(dayButton)),
    h("small", "Leave the hours empty for all day. A night counts as the day on which it begins."),
    (Boolean(from) || days.length < 7) && field("The site's time zone", select(zones(), timeZone, set("timeZone"))),
  ];
}

function ruleOf(draft) {
  const kind = KINDS[draft.when];
  const rule = { when: draft.when, enabled: draft.enabled };
  for (const key of Object.keys(kind.limits ?? {})) if ((draft[key] ?? "") !== "") rule[key] = Number(draft[key]);
  if (kind.seconds && draft.amount > 0) rule.seconds = draft.amount * draft.unit;
  if (kind.needsSeconds && !rule.seconds) throw new Error(`Give more than 0 ${UNITS[draft.unit]}.`);
  if (kind.who) Object.assign(rule, { tags: named(draft.who, "tags"), groups: named(draft.who, "groups") });
  if (kind.where) {
    const [zones, floors, home, outside] = ["zones", "floor", "home", "outside"].map((key) => named(draft.where, key));
    if (!draft.where.length) throw new Error("Choose a place.");
    if (floors.length > 1) throw new Error("A rule watches one floor: add a rule for each.");
    Object.assign(rule, { floor: floors[0], home: home.length > 0, outside: outside.length > 0 });
    Object.assign(rule, zones.length === 1 ? { zone: zones[0] } : { zones });
  }
  if (kind.hours) {
    if (!draft.days.length) throw new Error("Choose at least one day.");
    if (draft.days.length < 7) rule.days = draft.days;
    if (draft.from) rule.hours = `${draft.from}-${draft.until.replace("00:00", "24:00")}`;
  }
  return rule;
}

async function save() {
  const { draft, original } = view;
  const rule = ruleOf(draft);
  await edit((site) => {
    const index = site.alerts.findIndex((other) => JSON.stringify(other) === JSON.stringify(original));
    if (original && index < 0) throw new Error("That rule has been changed elsewhere. Cancel, and open it again.");
    const isSame = (other, at) => at !== index && other.enabled && essence(other) === essence(rule);
    if (site.alerts.some(isSame)) throw new Error("That rule is there already.");
    site.alerts[original ? index : site.alerts.length] = rule;
    if (rule.hours || rule.days) site.time_zone = draft.timeZone;
  });
  setting(view, { draft: null })();
}

// Two tags may have one name.
function essence(rule) {
  return `${ruleText(rule)} ${rule.tags ?? ""}`;
}
