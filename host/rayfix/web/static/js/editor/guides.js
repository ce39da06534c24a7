// What helps to put things in their places: coordinates, and the floor underneath.
import { h } from "../dom.js";
import { gridSpacing } from "../map/floor.js";
import { bounds, pointOf } from "../map/geometry.js";
import { placedPicture } from "../map/plans.js";
import { theme } from "../map/theme.js";
import { currentFloor, floorName, state } from "../state.js";

export function coordinates([x, y]) {
  return `x ${x.toFixed(2)}, y ${y.toFixed(2)}`;
}

/** The floor to line this one up with: the one before it in the site's list, or for the first the next. */
export function referenceFloor() {
  const { floors } = state.site;
  const index = floors.indexOf(currentFloor());
  return floors[index ? index - 1 : 1];
}

export function referenceBounds() {
  const floor = referenceFloor();
  return placedPicture(floor?.plan)?.box ?? (floor?.outline && bounds(floor.outline));
}

export function referenceNote() {
  const floor = referenceFloor();
  return floor && h("small", `The dashed orange lines are ${floorName(floor.id)}.`);
}

export function drawReference(painter, withPicture) {
  const floor = referenceFloor();
  if (!floor) return;
  const picture = withPicture && placedPicture(floor.plan);
  if (picture) painter.image(picture.source, picture.box, 0.35);
  drawGhost(painter, floor, { stroke: theme.series[1], strokeAlpha: 0.8, width: 1.5, dash: [6, 5] });
}

/** Draw a floor as bare lines, with each point put through `moved`. */
export function drawGhost(painter, floor, style, moved = (point) => point) {
  const on = (thing) => (thing.floor ?? state.site.floors[0].id) === floor.id;
  // Zones would hide the doors in the walls.
  const zones = floor.walls.length ? [] : state.site.zones.filter(on);
  const areas = [floor.outline, ...zones.map((zone) => zone.polygon)].filter(Boolean);
  for (const area of areas) painter.polygon(area.map(moved), style);
  for (const wall of floor.walls) painter.line(wall.map(moved), style);
  for (const point of state.site.anchors.filter(on).map(pointOf).filter(Boolean)) {
    painter.diamond(moved(point), 4, { ...style, dash: [] });
  }
}

/** Number the grid's lines along the top and the left, in metres. */
export function drawRulers(painter) {
  const [left, bottom, right, top] = painter.camera.box;
  const spacing = gridSpacing(painter.camera, 36);
  const style = { colour: theme.muted, size: 10, weight: 400 };
  const marks = (from, to) =>
    Array.from(
      { length: (to - from) / spacing + 1 },
      (_, index) => +((Math.ceil(from / spacing) + index) * spacing).toFixed(1),
    );
  for (const x of marks(left, right)) painter.label(x, [x, top], { ...style, offset: [0, 7] });
  for (const y of marks(bottom, top)) painter.label(y, [left, y], { ...style, align: "left", offset: [3, 0] });
}
