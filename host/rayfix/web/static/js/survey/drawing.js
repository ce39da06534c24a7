// The survey on the map: where it has been, where it hasn't, where to go next, and what is being recorded.
import { floorCells } from "../map/cells.js";
import { pointOf } from "../map/geometry.js";
import { theme } from "../map/theme.js";
import { now, onFloor, state } from "../state.js";

const RING_PIXELS = 17;

export function gapCells() {
  const { gaps, reach } = state.survey ?? {};
  const shade = (metres) => `rgb(242 160 50 / ${Math.min(0.4, Math.max(0, metres / reach - 0.8))})`;
  return floorCells(gaps, state.floor, shade);
}

/** `next` is the proposed point, if it is to be shown. */
export function drawSurveyed(painter, next) {
  if (!state.survey) return;
  const { points } = state.survey;
  const radius = Math.min(5, Math.max(2.5, painter.camera.pixelsPerMetre / 4));
  for (const point of points.filter(onFloor)) {
    const style = { fill: theme.accent, stroke: point.walked ? null : theme.floor, width: radius / 4 };
    painter.circle(pointOf(point), point.walked ? 2.5 : radius, style);
  }
  if (next) {
    const ring = { fill: theme.accent, fillAlpha: 0.15, stroke: theme.accent, width: 2.5 };
    painter.circle(pointOf(next), RING_PIXELS - 3, ring);
    painter.label("Next", pointOf(next), { colour: theme.accent, offset: [0, -RING_PIXELS - 8] });
  }
}

export function drawProgress(painter) {
  const { recording } = state.status.survey;
  const path = recording?.path.filter(onFloor).map(pointOf).filter(Boolean) ?? [];
  if (!path.length) return false;
  painter.line(path, { stroke: theme.accent, width: 3 });
  for (const point of path) painter.circle(point, 6, { fill: theme.accent, stroke: theme.floor, width: 2 });
  if (recording.ends == null) return false;
  const done = Math.min(1, (now() - recording.starts) / (recording.ends - recording.starts));
  painter.circle(path[0], RING_PIXELS, { stroke: theme.accent, strokeAlpha: 0.2, width: 5 });
  painter.circle(path[0], RING_PIXELS, {
    stroke: theme.accent,
    width: 5,
    dash: [2 * Math.PI * RING_PIXELS * done, 999],
  });
  return done < 1;
}
