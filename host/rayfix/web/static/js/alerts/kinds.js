// The kinds of rule, the keys that each may have, and a rule in words.
import { duration } from "../format.js";
import { floorName, tagName } from "../state.js";

const PLACED = { who: true, where: true, hours: true };
export const KINDS = {
  enter: { label: "A tag enters a place", verb: "enters", ...PLACED, seconds: "Only if it stays for" },
  leave: { label: "A tag leaves a place", verb: "leaves", ...PLACED, seconds: "Only if it stays out for" },
  stay: { label: "A tag stays too long", verb: "stays in", ...PLACED, seconds: "For", needsSeconds: true },
  silent: { label: "A tag goes silent", verb: "is silent", who: true, hours: true, seconds: "For", needsSeconds: true },
  battery: { label: "A battery is low", who: true, limits: { below_percent: "Below %", below_millivolts: "Below mV" } },
  anchor_down: { label: "An anchor is down", seconds: "For" },
  drift: { label: "An anchor seems to have moved", limits: { db: "By dB" } },
  gateway_silent: { label: "The gateway is silent", seconds: "For" },
  disk: { label: "The log's disk will soon be full" },
};
export const BUILT_IN = Object.keys(KINDS).filter((kind) => !KINDS[kind].verb);
export const DAYS = { mon: "Mon", tue: "Tue", wed: "Wed", thu: "Thu", fri: "Fri", sat: "Sat", sun: "Sun" };

export function zonesOf(rule) {
  return [rule.zone, ...(rule.zones ?? [])].filter(Boolean);
}

export function ruleText(rule) {
  const { label, verb } = KINDS[rule.when];
  const who = [...(rule.groups ?? []).map((group) => `anyone in ${group}`), ...(rule.tags ?? []).map(tagName)];
  const subject = who.join(" or ").replace(/^anyone/, "Anyone");
  const lasting = rule.seconds && `for ${duration(rule.seconds)}`;
  const places = [rule.home && "their home zone", ...zonesOf(rule), rule.floor && floorName(rule.floor)];
  const where = [...places, rule.outside && "the outside"].filter(Boolean).join(" or ");
  const action =
    where === "the outside" ? OUTDOORS[rule.when] : [rule.home ? (AT_HOME[rule.when] ?? verb) : verb, where];
  const parts = verb
    ? [[subject || "Any tag", action, lasting].flat().filter(Boolean).join(" ")]
    : [label, subject, lasting];
  parts.push(
    rule.below_percent && `below ${rule.below_percent}%`,
    rule.below_millivolts && `below ${rule.below_millivolts / 1000} V`,
    rule.db && `by ${rule.db} dB`,
    rule.hours?.replace("-", " to "),
    rule.days?.map((day) => DAYS[day]).join(" "),
  );
  return parts.filter(Boolean).join(", ");
}

const OUTDOORS = { enter: "goes outside", leave: "comes inside", stay: "stays outside" };
const AT_HOME = { leave: "is out of" };
