// Step 3: the outline, walls and furniture.
import { h } from "../dom.js";
import { plural } from "../format.js";
import { distanceToLine } from "../map/geometry.js";
import { reach } from "../map/map.js";
import { changed, currentFloor, state } from "../state.js";
import { segments } from "../widgets.js";
import { edit } from "./saving.js";
import { Sketch } from "./sketch.js";

const TOOLS = {
  outline: { label: "Outline", hint: "Tap each outer corner of the floor, and the first again to close it." },
  walls: { label: "Wall", hint: "Tap along a wall. Stop at each door: tracks go through the gaps." },
  obstacles: { label: "Furniture", hint: "Tap the corners of something that people walk round." },
  erase: { label: "Erase", hint: "Tap the line to remove." },
};
const sketch = new Sketch((_, floor) => [floor.outline ?? [], ...floor.walls, ...floor.obstacles]);
// What was picked on each floor. Until then it is whichever the floor needs next.
const picked = new Map();

export const wallsStep = {
  title: "Walls",
  optional: true,
  sketch,
  aiming: () => true,
  enter: () => picked.clear(),
  grab: (point) => sketch.grab(point),
  draw: (painter) => sketch.draw(painter),
  hint: () => (sketch.draft ? sketch.buttons(finish) : TOOLS[tool()].hint),
  tap: (point) => (tool() === "erase" ? erase(point) : sketch.tap(point, tool()) && finish()),
  doubleTap: () => sketch.isEnough && finish(),

  summary() {
    const { walls, outline } = currentFloor();
    return walls.length ? plural(walls.length, "wall") : Boolean(outline) && "outline";
  },

  panel: () => [
    h("p.muted", "The outline says where a tag can be. Walls weaken signals and keep tracks to the doors."),
    segments(
      Object.entries(TOOLS).map(([name, { label }]) => [name, label]),
      tool(),
      choose,
    ),
  ],
};

function tool() {
  return sketch.draft?.kind ?? picked.get(state.floor) ?? (currentFloor().outline ? "walls" : "outline");
}

// A line that was begun with the wrong tool needn't be traced again.
function choose(name) {
  if (name === "erase" && sketch.draft) throw new Error("First finish the line that you are drawing, or cancel it.");
  if (sketch.draft) sketch.draft.kind = name;
  picked.set(state.floor, name);
  changed();
}

function finish() {
  return sketch.finish(async ({ floor: id, kind, points }) => {
    if (kind === "outline") picked.set(id, "walls");
    const isNew = (shapes) => !shapes.some((shape) => JSON.stringify(shape) === JSON.stringify(points));
    await edit((_, floor) => {
      // A line may have been saved although the answer was lost, and is then finished again.
      if (kind === "outline") floor.outline = points;
      else if (isNew(floor[kind])) floor[kind].push(points);
    }).catch((refusal) => {
      picked.set(id, kind);
      throw refusal;
    });
  });
}

function erase(point) {
  const near = reach();
  return edit((_, floor) => {
    const edge = (polygon) => [...polygon, polygon[0]];
    const lines = [
      ...floor.walls.map((wall, index) => [wall, () => floor.walls.splice(index, 1)]),
      ...floor.obstacles.map((obstacle, index) => [edge(obstacle), () => floor.obstacles.splice(index, 1)]),
      ...(floor.outline ? [[edge(floor.outline), () => delete floor.outline]] : []),
    ];
    const gaps = lines.map(([line]) => distanceToLine(line, point));
    const least = Math.min(...gaps);
    if (least < near) lines[gaps.indexOf(least)][1]();
  });
}
