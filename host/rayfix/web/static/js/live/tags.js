// Each tag's newest fix and trail, and its glide from the last place to the new one.
import { noteFix } from "../map/floor.js";
import { between } from "../map/geometry.js";
import { inView, placeOf } from "../map/markers.js";
import { isOutside } from "../places.js";
import { now, onFloor, state, tagIndex } from "../state.js";

const TRAIL_FIXES = 20;
const GLIDE_MS = 900;
const MOST_GONE_VISITORS = 100;
const calm = matchMedia("(prefers-reduced-motion: reduce)");

export const tags = new Map();

export function replaceFixes(fixes) {
  tags.clear();
  takeFixes(fixes);
  dropOldVisitors();
}

export function takeFixes(fixes) {
  for (const fix of fixes) {
    noteFix(fix);
    const before = tags.get(fix.tag);
    const point = placeOf(fix);
    const continues = point && before?.point && before.fix.floor === fix.floor && !before.away;
    tags.set(fix.tag, {
      fix,
      point,
      from: continues ? shownPoint(before) : point,
      arrivedMs: performance.now(),
      trail: continues ? [...before.trail.slice(1 - TRAIL_FIXES), before.point] : [],
      away: fix.state === "away",
    });
  }
}

export function markAway(id) {
  if (tags.has(id)) tags.get(id).away = true;
}

/** Of the tags that are away and that the site doesn't list, only the last to leave are kept. History has them all. */
export function dropOldVisitors() {
  const gone = [...tags.values()].filter((tag) => tagIndex(tag.fix.tag) === undefined && stateOf(tag) === "away");
  gone.sort((a, b) => b.fix.time - a.fix.time);
  for (const tag of gone.slice(MOST_GONE_VISITORS)) tags.delete(tag.fix.tag);
}

/** Seconds since the tag was heard. It keeps growing if fixes stop coming. */
export function ageOf({ fix }) {
  return fix.age + Math.max(0, now() - fix.time - state.site.period);
}

/** Only the server knows that a tag is away: when nothing is listening, it merely goes stale. */
export function stateOf(tag) {
  if (tag.away) return "away";
  return ageOf(tag) >= state.status.stale_after ? "stale" : "live";
}

export function freshness(age) {
  if (age >= state.site.away_after) return "away";
  return age >= state.status.stale_after ? "stale" : "live";
}

function progress(tag) {
  return calm.matches ? 1 : Math.min(1, (performance.now() - tag.arrivedMs) / GLIDE_MS);
}

export function shownPoint(tag) {
  return between(tag.from, tag.point, progress(tag));
}

export function gliding() {
  return [...tags.values()].some((tag) => progress(tag) < 1);
}

export function liveMarkers() {
  const shown = [...tags.values()].filter((tag) => tag.point && onFloor(tag.fix));
  return shown.map((tag) =>
    inView({
      tag: tag.fix.tag,
      outside: isOutside(tag.fix),
      point: shownPoint(tag),
      radius: tag.fix.radius,
      age: ageOf(tag),
      state: stateOf(tag),
      trail: tag.trail,
    }),
  );
}
