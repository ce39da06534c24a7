// Points are [x, y] in metres.

export function distance(a, b) {
  return Math.hypot(a[0] - b[0], a[1] - b[1]);
}

export function between(a, b, fraction) {
  return [a[0] + (b[0] - a[0]) * fraction, a[1] + (b[1] - a[1]) * fraction];
}

export function toCentimetre(point) {
  return point.map((value) => Math.round(value * 100) / 100);
}

/** The point of a fix, anchor or survey point; null if it has no coordinates. */
export function pointOf(thing) {
  return thing.x == null ? null : [thing.x, thing.y];
}

export function bounds(points) {
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  for (const [x, y] of points) {
    box.splice(0, 4, Math.min(box[0], x), Math.min(box[1], y), Math.max(box[2], x), Math.max(box[3], y));
  }
  return box;
}

/** The item whose point is closest to `point`, if any is within `reach`. */
export function nearest(items, point, reach, pointOfItem = (item) => item) {
  let best;
  for (const item of items) {
    const gap = distance(pointOfItem(item), point);
    if (gap <= reach) [best, reach] = [item, gap];
  }
  return best;
}

export function distanceToLine(line, point) {
  const gaps = line.slice(1).map((end, index) => {
    const start = line[index];
    const along = (point[0] - start[0]) * (end[0] - start[0]) + (point[1] - start[1]) * (end[1] - start[1]);
    const fraction = Math.min(1, Math.max(0, along / distance(start, end) ** 2 || 0));
    return distance(between(start, end, fraction), point);
  });
  return Math.min(...gaps);
}

export function contains(polygon, [x, y]) {
  let inside = false;
  polygon.forEach(([x1, y1], index) => {
    const [x2, y2] = polygon.at(index - 1);
    if (y1 > y !== y2 > y && x < x1 + ((x2 - x1) * (y - y1)) / (y2 - y1)) inside = !inside;
  });
  return inside;
}

/** A roomy point inside `polygon`, for a label: far from its edge, and from the points to `avoid`. */
export function clearSpot(polygon, avoid = []) {
  const [left, bottom, right, top] = bounds(polygon);
  const shares = [0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8, 0.1, 0.9];
  const spots = shares.flatMap((up) =>
    shares.map((across) => [left + (right - left) * across, bottom + (top - bottom) * up]),
  );
  const room = (spot) =>
    Math.min(distanceToLine([...polygon, polygon[0]], spot), ...avoid.map((point) => 1.5 * distance(point, spot)));
  const rated = spots.map((spot) => [contains(polygon, spot) ? room(spot) : 0, spot]);
  return rated.reduce((best, next) => (next[0] > best[0] + 0.01 ? next : best))[1];
}
