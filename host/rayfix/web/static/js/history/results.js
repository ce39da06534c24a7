// Where the time went: by zone, and visit by visit.
import { url } from "../api.js";
import { h } from "../dom.js";
import { duration, moment } from "../format.js";
import { icon } from "../icons.js";
import { zoneColour } from "../map/floor.js";
import { theme } from "../map/theme.js";
import { placeName } from "../places.js";
import { now, setting, state } from "../state.js";
import { bar, checkbox, legend } from "../widgets.js";
import { player, view } from "./view.js";

const VISITS_AT_ONCE = 50;
export const shown = { heat: true };

/** A visit's or a gap's name and colour. In a gap that isn't away, no gateway was reporting to the log. */
export function described(stretch) {
  if ("away" in stretch) return { name: stretch.away ? "Away" : "Not recorded", colour: theme.muted, isGap: true };
  return { name: placeName(stretch), colour: stretch.outside ? theme.text : zoneColour(stretch.zone) };
}

export function results(summary) {
  const stretches = summary.visits.length + summary.gaps.length;
  return [
    h("section", summary.seconds ? totals(summary) : h("p.muted", "There are no fixes in this period."), lastFix()),
    stretches > 0 && h("section", h("h3", "Latest visits"), visitList(summary, stretches)),
  ];
}

function totals(summary) {
  const { seconds, zones, step, hottest } = summary;
  const { tag, start, end } = view;
  const rows = timeByPlace(summary);
  const whole = rows.reduce((sum, row) => sum + row.seconds, 0);
  const row = (place) => {
    const { name, colour } = described(place);
    return [h("span.clip", name), bar(place.seconds / whole, { colour }), h("span.number", duration(place.seconds))];
  };
  const hasZones = zones.some(({ zone }) => zone);
  const heat = checkbox("Heat map", { checked: shown.heat, onchange: setting(shown, { heat: !shown.heat }) });
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC";
  const link = { href: url("history/fixes.csv", { tag, start, end, timezone }), download: "" };
  return [
    h("h3", hasZones ? "Time per zone" : `${duration(seconds)} of fixes`),
    (hasZones || rows.length > 1 || summary.outside > 0) && h("div.bars", rows.map(row)),
    !tag && view.logged.length > 1 && h("small", "The times of all tags are added up."),
    step && h("small", `${tag ? "The heat map is estimated" : "Estimated"} from one fix every ${duration(step)}.`),
    hottest > 0 && h("div.row", h("div.grow", heat), legend("0", duration(hottest))),
    h("a.button", link, icon("download"), "Export CSV"),
  ];
}

function timeByPlace({ zones, outside, gaps }) {
  const gapRow = (away) => {
    const alike = gaps.filter((gap) => gap.away === away);
    return { away, seconds: alike.reduce((sum, gap) => sum + gap.end - gap.start, 0) };
  };
  const rows = [
    ...zones.map(({ zone, seconds }) => ({ zone, outside: false, seconds: zone ? seconds : seconds - outside })),
    { zone: null, outside: true, seconds: outside },
    gapRow(true),
    gapRow(false),
  ];
  return rows.filter((row) => row.seconds >= 0.001);
}

function lastFix() {
  const isOld = view.span && now() - view.end > state.site.away_after;
  return isOld && h("small", `The period ends at the newest fix, ${moment(view.end)}.`);
}

function visitList(summary, count) {
  summary.latest ??= [...summary.visits, ...summary.gaps].sort((a, b) => b.start - a.start);
  const { latest, listed = VISITS_AT_ONCE } = summary;
  return [
    h("ul.list", latest.slice(0, listed).map(visitItem)),
    count > listed &&
      h(
        "div.row",
        h("small.grow", `The latest ${listed.toLocaleString()} of ${count.toLocaleString()}.`),
        h("button", { onclick: setting(summary, { listed: 2 * listed }) }, "Show more"),
      ),
  ];
}

function visitItem(stretch) {
  const { name, colour, isGap } = described(stretch);
  const { start, end } = stretch;
  const periods = isGap ? 3 : 1; // the last fix before a gap stays on the map for two
  return h(
    "li",
    h(
      "button.item",
      { class: isGap && "away", onclick: () => player.seek(Math.min(end, start + periods * state.site.period)) },
      h("span.dot", { class: isGap && "away", style: `color: ${colour}` }),
      h("span.grow", h("strong.clip", name), h("small.clip", moment(start))),
      h("small.number", duration(end - start)),
    ),
  );
}
