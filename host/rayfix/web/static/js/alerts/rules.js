// Lists the site's alert rules.
import { h } from "../dom.js";
import { removeFrom } from "../editor/saving.js";
import { icon } from "../icons.js";
import { canEdit, state } from "../state.js";
import { iconButton, removeButton } from "../widgets.js";
import { isEditing, ruleForm, startEditing } from "./form.js";
import { BUILT_IN, ruleText } from "./kinds.js";

export function rulesSection() {
  const { alerts: rules, time_zone: timeZone } = state.site;
  const builtIn = BUILT_IN.filter((kind) => !rules.some((rule) => rule.when === kind));
  const isTimed = rules.some((rule) => rule.hours || rule.days.length);
  const add = h("button", { onclick: () => startEditing({ when: "enter" }) }, icon("plus"), "Add a rule");
  if (canEdit() && isEditing()) return h("section", ruleForm());
  return h(
    "section",
    h("h3", "Rules"),
    h("ul.list", rules.map(ruleItem), builtIn.map(builtInItem)),
    isTimed && h("small", `Hours are by the clock in ${timeZone}.`),
    canEdit() && add,
  );
}

function ruleItem(rule) {
  const text = ruleText(rule);
  return h(
    "li.item",
    h("span.grow", text),
    rule.enabled === false && h("small", "off"),
    canEdit() && iconButton("edit", `Edit the rule: ${text}`, () => startEditing(rule, rule)),
    canEdit() && removeButton(`Remove the rule: ${text}`, () => removeFrom("alerts", rule)),
  );
}

function builtInItem(when) {
  const text = ruleText({ when });
  return h(
    "li.item",
    h("span.grow", text),
    h("small", "built in"),
    canEdit() && iconButton("edit", `Edit the rule: ${text}`, () => startEditing({ when })),
  );
}
