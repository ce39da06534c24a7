// Why a tag is where it is: who hears it, how strongly, and what the model expected there.
import { get, oneAtATime } from "../api.js";
import { h } from "../dom.js";
import { ago, metres, moment } from "../format.js";
import { showFloor } from "../frame.js";
import { placedAnchors } from "../map/floor.js";
import { pointOf } from "../map/geometry.js";
import { tagColour } from "../map/markers.js";
import { placeName } from "../places.js";
import { anchorName, changed, onFloor, tagName } from "../state.js";
import { bar, figures, iconButton } from "../widgets.js";
import { ageOf, shownPoint, stateOf, tags } from "./tags.js";

const REFRESH_MS = 1000;
const [WEAKEST_DBM, STRONGEST_DBM] = [-105, -40];
const SURPRISE_DB = 12;
let chosen = null;
let evidence = null;
let problem = null;
let timer = null;

export function explained() {
  return chosen;
}

export function explain(tag) {
  [chosen, evidence, problem] = [tag, null, null];
  clearInterval(timer);
  if (tag !== null) {
    load();
    timer = setInterval(load, REFRESH_MS);
  }
  changed();
}

const load = oneAtATime(async () => {
  if (chosen === null || document.hidden) return;
  const tag = chosen;
  const answer = await get("evidence", { tag }).catch((refusal) => ({ refusal }));
  if (tag !== chosen) return;
  if (answer.floor !== evidence?.floor) showFloor(answer.floor);
  [evidence, problem] = answer.refusal ? [null, answer.refusal.message] : [answer, null];
  changed();
});

function strength(dbm) {
  return Math.min(1, Math.max(0, (dbm - WEAKEST_DBM) / (STRONGEST_DBM - WEAKEST_DBM)));
}

export function drawEvidence(painter) {
  const tag = tags.get(chosen);
  if (!evidence || !tag?.point || !onFloor(tag.fix) || stateOf(tag) !== "live") return;
  const heard = new Map(evidence.anchors.map((row) => [row.anchor, row.rssi]));
  for (const anchor of placedAnchors().filter(({ id }) => heard.get(id) != null)) {
    const weight = strength(heard.get(anchor.id)) ** 2;
    const style = { stroke: tagColour(chosen), strokeAlpha: 0.1 + 0.6 * weight, width: 0.5 + 5 * weight };
    painter.line([shownPoint(tag), pointOf(anchor)], style);
  }
}

export function evidencePanel() {
  const tag = tags.get(chosen);
  const { fix } = tag;
  const tagState = stateOf(tag);
  const position = fix.x != null && `x ${metres(fix.x)}, y ${metres(fix.y)}`;
  return [
    h(
      "section",
      h(
        "div.row",
        iconButton("back", "Back to the list", () => explain(null)),
        h("h2.grow.clip", tagName(chosen)),
        tagState !== "live" && h("span.pill.warn", tagState === "away" ? "Away" : "Stale"),
      ),
      figures(
        [placeName(fix), tagState === "live" ? "where" : "last seen"],
        [fix.radius == null ? "Unknown" : `± ${metres(fix.radius)}`, "90% radius"],
        [ago(ageOf(tag)), "heard"],
      ),
      h("small", [position, battery()].filter(Boolean).join(" · ")),
    ),
    h("section", h("h3", "Who hears it"), hearing(tag)),
  ];
}

function battery() {
  const { battery_percent: percent, battery_millivolts: millivolts } = evidence ?? {};
  if (percent != null) return `battery ${percent}%`;
  return millivolts != null && `battery ${(millivolts / 1000).toFixed(2)} V`;
}

/** Bars would look live, so a tag that isn't has only the names of the anchors that heard it last. */
function hearing(tag) {
  if (problem) return h("p.note.bad", `The signals weren't loaded. ${problem}`);
  if (stateOf(tag) === "live") return evidence && signals(evidence.anchors);
  const heard = (evidence?.anchors ?? []).filter((row) => row.rssi != null).sort((a, b) => b.rssi - a.rssi);
  const nearest = heard.length ? `, most strongly by ${anchorName(heard[0].anchor)}` : "";
  return h("p.muted", `It was last heard at ${moment(tag.fix.time - tag.fix.age)}${nearest}.`);
}

function signals(rows) {
  if (!rows.some((row) => row.rssi != null)) return h("p.muted", "Its fixes arrive, but not the readings behind them.");
  const expected = rows.some((row) => row.expected != null);
  const key = [
    h("span.swatch"),
    h("small", "heard"),
    expected && [h("span.marker"), h("small", "expected at this place")],
  ];
  return [
    h("div.row", key),
    h("div.bars.compared", rows.map(signal)),
    expected &&
      h("small", `Amber is over ${SURPRISE_DB} dB from the model. An anchor that stays amber may have moved.`),
  ];
}

function signal({ anchor, rssi, expected, state }) {
  const surprising = rssi != null && expected != null && Math.abs(rssi - expected) > SURPRISE_DB;
  const silence = state === "down" ? h("small.number.bad", "down") : h("small.number", "not heard");
  return [
    h("span.clip", { title: anchor }, anchorName(anchor)),
    bar(rssi == null ? 0 : strength(rssi), {
      colour: surprising && "var(--warn)",
      mark: expected == null ? null : strength(expected),
    }),
    rssi == null ? silence : h("span.number", `${Math.round(rssi)} dBm`),
    h("small.number", expected != null && Math.round(expected)),
  ];
}
