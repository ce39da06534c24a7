// Draws tags, live or replayed. A marker is {tag, point, radius, state, age, trail, outside}.
import { duration } from "../format.js";
import { state, tagIndex, tagName } from "../state.js";
import { zoneSpot } from "./floor.js";
import { pointOf } from "./geometry.js";
import { camera } from "./map.js";
import { seriesColour, theme } from "./theme.js";

// With more than this in view, names, radii and trails would bury the dots. Zooming in brings them back.
const CROWD = 25;
const NAME_PIXELS = { width: 50, height: 13 };
const LETTER_PIXELS = 7;
const EDGE_PIXELS = { side: 12, top: 14, bottom: 58, wideBottom: 78 }; // the bottom has the timeline

export function tagColour(id) {
  return seriesColour(tagIndex(id) ?? hash(id));
}

function hash(text) {
  return [...text].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 0);
}

/** Where to draw a fix. One that has only a zone goes near the zone's middle, each tag to its own side. */
export function placeOf(fix) {
  if (pointOf(fix)) return pointOf(fix);
  const zone = state.site.zones.find(({ name }) => name === fix.zone);
  if (!zone?.polygon) return null;
  const [x, y] = zoneSpot(zone);
  return [x + Math.cos(hash(fix.tag)), y + Math.sin(hash(fix.tag))];
}

/** The map shows the floor, and a tag that is outside may be beyond it. That one waits at the map's edge. */
export function inView(marker) {
  if (!marker.outside) return marker;
  const { side, top, bottom, wideBottom } = EDGE_PIXELS;
  const [x, y] = camera.toPixels(marker.point);
  const lowest = camera.height - (camera.narrow ? bottom : wideBottom);
  const pixel = [Math.min(Math.max(x, side), camera.width - side), Math.min(Math.max(y, top), lowest)];
  if (pixel[0] === x && pixel[1] === y) return marker;
  return { ...marker, point: camera.toMetres(pixel), radius: null, trail: [] };
}

export function drawMarkers(painter, markers, selected) {
  const visible = markers.filter((marker) => painter.camera.sees(marker.point));
  const detailed = visible.length > CROWD ? visible.filter((marker) => marker.tag === selected) : visible;
  for (const marker of detailed) drawSurroundings(painter, marker, marker.tag === selected);
  for (const marker of visible) drawDot(painter, marker, marker.tag === selected ? 9 : visible.length > CROWD ? 5 : 7);
  const names = [];
  for (const marker of detailed) drawName(painter, marker, names);
}

function drawSurroundings(painter, { tag, point, radius, state: freshness, trail }, selected) {
  if (freshness === "away") return;
  const colour = tagColour(tag);
  const edge = { stroke: colour, strokeAlpha: selected ? 0.7 : 0.25, dash: freshness === "stale" ? [4, 5] : [] };
  if (radius) painter.circle(point, radius * painter.camera.pixelsPerMetre, { fill: colour, fillAlpha: 0.08, ...edge });
  // Ever shorter parts of the trail, laid over each other, make it fade towards its old end.
  for (const share of [1, 0.6, 0.3]) {
    const part = trail.slice(-Math.ceil(trail.length * share));
    painter.line([...part, point], { stroke: colour, strokeAlpha: 0.2, width: 2.5 });
  }
}

function drawDot(painter, { tag, point, state: freshness }, radius) {
  const styles = {
    live: { fill: tagColour(tag), stroke: theme.floor, width: 2 },
    stale: { fill: theme.floor, stroke: tagColour(tag), width: 2.5 },
    away: { stroke: theme.muted, width: 1.5, dash: [2, 3.5] },
  };
  painter.circle(point, freshness === "live" ? radius : radius - 1, styles[freshness]);
}

/** A name moves up until it is clear of the `earlier` ones, since tags often lie together. */
function drawName(painter, { tag, point, state: freshness, age, outside }, earlier) {
  const [left, top] = painter.camera.toPixels(point);
  let rise = 18;
  const collides = ([x, y]) => Math.abs(x - left) < NAME_PIXELS.width && Math.abs(y - top + rise) < NAME_PIXELS.height;
  while (earlier.some(collides)) rise += 2;
  earlier.push([left, top - rise]);
  const suffix = { live: "", stale: ` · ${duration(age)}`, away: " · away" }[freshness];
  const colour = freshness === "live" ? theme.text : theme.muted;
  const text = tagName(tag) + (outside && freshness !== "away" ? " · outside" : "") + suffix;
  // At the map's edge, the name goes where there is room for it.
  const half = (LETTER_PIXELS * text.length) / 2;
  const right = Math.max(0, half - left) - Math.max(0, left + half - painter.camera.width);
  painter.label(text, point, { colour, offset: [right, top - rise < NAME_PIXELS.height / 2 ? rise : -rise] });
}
