// Lists the site's alert rules, and adds and removes them.
import { h } from "../dom.js";
import { edit, removeFrom } from "../editor/saving.js";
import { duration } from "../format.js";
import { icon } from "../icons.js";
import { byName } from "../search.js";
import { canEdit, setting, state, tagName } from "../state.js";
import { field, form, removeButton, select } from "../widgets.js";

const KINDS = {
  enter: { label: "A tag enters a zone", zone: true, text: (rule) => `${who(rule)} enters ${rule.zone}` },
  leave: { label: "A tag leaves a zone", zone: true, text: (rule) => `${who(rule)} leaves ${rule.zone}` },
  stay: {
    label: "A tag stays too long",
    zone: true,
    timed: true,
    text: (rule) => `${who(rule)} stays in ${rule.zone} for ${duration(rule.seconds)}`,
  },
  silent: {
    label: "A tag goes silent",
    timed: true,
    text: (rule) => `${who(rule)} is silent for ${duration(rule.seconds)}`,
  },
};
const EQUIPMENT = {
  battery: "A battery is low",
  anchor_down: "An anchor is down",
  drift: "An anchor seems to have moved",
  gateway_silent: "The gateway is silent",
  disk: "The log's disk will soon be full",
};
const view = { adding: false, when: "enter" };

function who(rule) {
  return rule.tags?.length ? rule.tags.map(tagName).join(" or ") : "Any tag";
}

export function rulesSection() {
  const rules = state.site.alerts;
  const builtIn = Object.keys(EQUIPMENT).filter((kind) => !rules.some((rule) => rule.when === kind));
  const builtInItem = (kind) => h("li.item", h("span.grow", EQUIPMENT[kind]), h("small", "built in"));
  return h(
    "section",
    h("h3", "Rules"),
    h("ul.list", rules.map(ruleItem), builtIn.map(builtInItem)),
    canEdit() &&
      (view.adding
        ? ruleForm()
        : h("button", { onclick: setting(view, { adding: true }) }, icon("plus"), "Add a rule")),
  );
}

function ruleText(rule) {
  if (KINDS[rule.when]) return KINDS[rule.when].text(rule);
  const limits = [
    rule.tags?.length && who(rule),
    rule.below_percent && `below ${rule.below_percent}%`,
    rule.below_millivolts && `below ${rule.below_millivolts / 1000} V`,
    rule.db && `by ${rule.db} dB`,
    rule.seconds && `for ${duration(rule.seconds)}`,
  ];
  return [EQUIPMENT[rule.when], ...limits].filter(Boolean).join(", ");
}

function ruleItem(rule) {
  const text = ruleText(rule);
  return h(
    "li.item",
    h("span.grow", text),
    rule.enabled === false && h("small", "off"),
    canEdit() && removeButton(`Remove the rule: ${text}`, () => removeFrom("alerts", rule)),
  );
}

function ruleForm() {
  const kind = KINDS[view.when];
  const kinds = Object.entries(KINDS).map(([when, { label }]) => [when, label]);
  const options = (pairs) => pairs.map(([value, label]) => h("option", { value }, label));
  const tags = [
    ["", "Any tag"],
    ...state.site.tags.map(({ id }) => [id, tagName(id)]).sort((a, b) => byName(a[1], b[1])),
  ];
  const zones = [...new Set(state.site.zones.map(({ name }) => name))].map((name) => [name, name]);
  const lacksZones = kind.zone && !zones.length;
  return form(
    ".stack",
    addRule,
    field(
      "When",
      select(kinds, view.when, (when) => setting(view, { when })()),
    ),
    h(
      "div.row",
      field("Tag", h("select", { name: "tag" }, options(tags))),
      kind.zone && field("Zone", h("select", { name: "zone", required: true }, options(zones))),
      kind.timed &&
        field("Minutes", h("input", { name: "minutes", type: "number", step: "any", min: 0, required: true })),
    ),
    lacksZones && h("p.note.warn", "The site has no zones yet. ", h("a", { href: "#site" }, "Draw one"), "."),
    h(
      "div.row",
      h("button.primary.grow", { disabled: lacksZones }, "Add"),
      h("button", { type: "button", onclick: setting(view, { adding: false }) }, "Cancel"),
    ),
  );
}

async function addRule({ tag, zone, minutes }) {
  const rule = { when: view.when, zone, tags: tag ? [tag] : undefined, seconds: minutes && 60 * Number(minutes) };
  if (rule.seconds === 0) throw new Error("Give more than 0 minutes.");
  await edit((site) => {
    const isSame = (other) =>
      ["when", "zone", "seconds", "tags"].every((key) => `${other[key] ?? ""}` === `${rule[key] ?? ""}`);
    if (site.alerts.some((other) => other.enabled && isSame(other))) throw new Error("That rule is there already.");
    site.alerts.push(rule);
  });
  setting(view, { adding: false })();
}
