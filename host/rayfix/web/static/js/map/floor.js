// Draws what the site file says of the floor shown: picture, outline, zones, furniture, walls and anchors.
import { currentFloor, onFloor, state } from "../state.js";
import { bounds, clearSpot, pointOf } from "./geometry.js";
import { placedPicture } from "./plans.js";
import { darkMode, seriesColour, theme } from "./theme.js";

const EMPTY_FLOOR = [0, 0, 20, 14];
const SURVEYED_REACH_M = 1.5;
const LETTER_WIDTH = 0.6; // of the font's size
const LABELS_FROM_PIXELS_PER_METRE = 24;

export function placedAnchors() {
  return state.site.anchors.filter((anchor) => onFloor(anchor) && pointOf(anchor));
}

export function drawnZones() {
  return state.site.zones.filter((zone) => onFloor(zone) && zone.polygon);
}

export function zoneColour(name) {
  const index = state.site.zones.findIndex((zone) => zone.name === name);
  return index < 0 ? theme.muted : seriesColour(index);
}

const spots = new WeakMap();

export function zoneSpot(zone) {
  if (!spots.has(zone)) spots.set(zone, clearSpot(zone.polygon, placedAnchors().map(pointOf)));
  return spots.get(zone);
}

/** Every point that is drawn on the floor, apart from anchors. */
export function corners() {
  const { outline = [], walls, obstacles } = currentFloor();
  return [outline, ...walls, ...obstacles, ...drawnZones().map((zone) => zone.polygon)].flat();
}

const fixBounds = new Map();

/** With nothing drawn and no survey, the view takes in every place where a tag has been. */
export function noteFix({ x, y, floor }) {
  if (x == null) return;
  const known = fixBounds.get(floor) ?? [x - 5, y - 5, x + 5, y + 5];
  fixBounds.set(floor, bounds([known.slice(0, 2), known.slice(2), [x, y]]));
}

/** Where the site draws no floor, these give its shape. */
export function surveyedPoints() {
  return (state.survey?.points ?? []).filter(onFloor).map(pointOf);
}

export function floorBounds() {
  return knownBounds() ?? EMPTY_FLOOR;
}

/** The box round all that is known to be on the floor, if anything is. */
export function knownBounds() {
  const box = placedPicture(currentFloor().plan)?.box;
  const points = [...corners(), ...placedAnchors().map(pointOf), ...surveyedPoints()];
  if (points.length < 2 && !box) return fixBounds.get(state.floor);
  if (box) points.push(box.slice(0, 2), box.slice(2));
  return bounds(points);
}

export function drawFloor(painter, cells) {
  const floor = currentFloor();
  const picture = placedPicture(floor.plan);
  drawGrid(painter);
  if (floor.outline) painter.polygon(floor.outline, { fill: theme.floor });
  else if (!picture) painter.patches(surveyedPoints(), SURVEYED_REACH_M, { fill: theme.floor });
  if (picture) painter.image(picture.source, picture.box, darkMode.matches ? 0.5 : 0.75);
  if (cells) painter.within(floor.outline, () => painter.image(cells.source, cells.box, 0.6));
  for (const zone of drawnZones()) {
    const colour = zoneColour(zone.name);
    painter.polygon(zone.polygon, { fill: cells ? null : colour, fillAlpha: 0.07, stroke: colour, strokeAlpha: 0.25 });
  }
  for (const obstacle of floor.obstacles) painter.polygon(obstacle, { fill: theme.furniture });
  if (floor.outline) painter.polygon(floor.outline, { stroke: theme.wall, width: 3 });
  for (const wall of floor.walls) painter.line(wall, { stroke: theme.wall, width: 3 });
  for (const zone of drawnZones()) drawZoneName(painter, zone);
  drawAnchors(painter);
}

/** The name shrinks to fit its zone. If it still doesn't, it waits until the view is closer. */
function drawZoneName(painter, zone) {
  const [left, , right] = bounds(zone.polygon);
  const [x] = zoneSpot(zone);
  const roomPixels = 2 * Math.min(x - left, right - x) * painter.camera.pixelsPerMetre;
  const size = Math.min(14, roomPixels / (LETTER_WIDTH * zone.name.length));
  if (size >= 8) painter.label(zone.name, zoneSpot(zone), { colour: zoneColour(zone.name), size, weight: 550 });
}

function drawAnchors(painter) {
  const health = new Map(state.anchors.map((anchor) => [anchor.anchor, anchor.state]));
  const radius = Math.min(7, Math.max(4, 0.7 * painter.camera.pixelsPerMetre));
  for (const anchor of placedAnchors()) {
    const down = health.get(anchor.id) === "down";
    const colour = down ? theme.bad : health.get(anchor.id) === "up" ? theme.good : theme.muted;
    painter.diamond(pointOf(anchor), down ? 9 : radius, { fill: colour, stroke: theme.floor, width: 1.5 });
    if (down || painter.camera.pixelsPerMetre >= LABELS_FROM_PIXELS_PER_METRE) {
      const style = { colour: down ? colour : theme.muted, size: 10, weight: 500, offset: [0, 15] };
      painter.label((anchor.name ?? anchor.id) + (down ? " is down" : ""), pointOf(anchor), style);
    }
  }
}

export function gridSpacing(camera, pixels = 24) {
  return [0.1, 1, 5, 10, 50, 100, 1000].find((metres) => metres * camera.pixelsPerMetre >= pixels) ?? 5000;
}

// The grid doubles as the scale: its spacing is written in the corner.
function drawGrid(painter) {
  const { camera } = painter;
  const spacing = gridSpacing(camera);
  const [left, bottom, right, top] = camera.box;
  for (let x = Math.ceil(left / spacing) * spacing; x < right; x += spacing) {
    painter.line(
      [
        [x, bottom],
        [x, top],
      ],
      { stroke: theme.grid },
    );
  }
  for (let y = Math.ceil(bottom / spacing) * spacing; y < top; y += spacing) {
    painter.line(
      [
        [left, y],
        [right, y],
      ],
      { stroke: theme.grid },
    );
  }
  if (camera.narrow) return;
  const style = { colour: theme.muted, size: 10, weight: 400, align: "left", offset: [10, -12] };
  painter.label(`grid ${spacing} m`, [left, bottom], style);
}
