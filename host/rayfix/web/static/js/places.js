// What to call the place of a fix or a visit.
import { contains, distanceToLine, pointOf } from "./map/geometry.js";
import { state } from "./state.js";

const ON_THE_LINE_M = 0.001;

/** Whether a fix is in no zone, and beyond its floor's outline. */
export function isOutside(fix) {
  const point = pointOf(fix);
  const outline = state.site.floors.find(({ id }) => id === fix.floor)?.outline;
  if (fix.zone || !point || !outline) return false;
  return !contains(outline, point) && distanceToLine([...outline, outline[0]], point) > ON_THE_LINE_M;
}

/** A fix's place is worked out. A visit says itself whether it was `outside`. */
export function placeName(thing) {
  return thing.zone ?? ((thing.outside ?? isOutside(thing)) ? "Outside" : "No zone");
}
