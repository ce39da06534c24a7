// Lines being drawn by taps, and dragging the corners of what is drawn already.
import { h } from "../dom.js";
import { metres } from "../format.js";
import { corners } from "../map/floor.js";
import { between, distance, nearest, toCentimetre } from "../map/geometry.js";
import { reach } from "../map/map.js";
import { theme } from "../map/theme.js";
import { changed, currentFloor, state } from "../state.js";
import { iconButton } from "../widgets.js";
import { edit } from "./saving.js";

// Under half a narrow door. On a phone a finger covers more than a whole one.
const FURTHEST_SNAP_M = 0.3;

/** A draft is {floor, kind, points, closed}. It stays with its floor until it is saved or cancelled. */
export class Sketch {
  #drafts = [];
  #pointer = null;

  /** `shapesOf(site, floor)` gives the point lists whose corners may be dragged. */
  constructor(shapesOf) {
    this.shapesOf = shapesOf;
  }

  get draft() {
    return this.#drafts.findLast(({ floor }) => floor === state.floor);
  }

  get isEnough() {
    return this.draft?.points.length >= (this.draft?.kind === "walls" ? 2 : 3);
  }

  /** Add a point. Returns true if the tap ends the line: it was on the last point, or back on the first. */
  tap(point, kind) {
    if (!this.draft) this.#drafts.push({ floor: state.floor, kind, points: [] });
    const { points } = this.draft;
    changed();
    if (points.length && distance(points.at(-1), point) < snapReach()) return this.isEnough;
    const closes = points.length > 2 && distance(points[0], point) < this.#closingReach();
    if (!closes) points.push(this.#snapped(point));
    else if (this.draft.kind === "walls") points.push([...points[0]]);
    return closes;
  }

  hover(point) {
    this.#pointer = this.draft && !this.draft.closed ? this.#snapped(point) : null;
  }

  async undoPoint() {
    this.draft.points.pop();
    this.draft.closed = false;
    if (!this.draft.points.length) this.drop();
    this.#pointer = null;
    changed();
  }

  drop(draft = this.draft) {
    this.#drafts = this.#drafts.filter((other) => other !== draft);
    this.#pointer = null;
    changed();
  }

  /** Hand the draft to `save`, so that the next can be begun at once. If that fails, it comes back. */
  async finish(save) {
    const { draft } = this;
    this.drop();
    try {
      await save(draft);
    } catch (refusal) {
      this.#drafts.push(draft);
      changed();
      throw refusal;
    }
  }

  grab(start) {
    const { draft } = this;
    const corner = nearest(draft?.points ?? this.#corners(), start, reach());
    if (!corner) return null;
    const point = (to) => {
      this.#pointer = to && toCentimetre(to);
      changed();
    };
    const drop = () => {
      const to = this.#pointer;
      point(null);
      return to && (draft ? corner.splice(0, 2, ...to) : this.#moveCorner(corner, to));
    };
    return { move: point, drop, cancel: () => point(null) };
  }

  draw(painter) {
    for (const corner of this.#corners()) {
      painter.circle(corner, 3.5, { fill: theme.floor, stroke: theme.accent, width: 1.5 });
    }
    const line = [...(this.draft?.points ?? []), this.#pointer].filter(Boolean);
    painter[this.draft?.closed ? "polygon" : "line"](line, { stroke: theme.accent, width: 3 });
    for (const point of line) painter.circle(point, 5, { fill: theme.accent, stroke: theme.floor, width: 2 });
    if (line.length > 1 && distance(...line.slice(-2)) > reach()) {
      painter.label(metres(distance(...line.slice(-2))), between(...line.slice(-2), 0.5), { offset: [0, -12] });
    }
  }

  buttons(finish) {
    return [
      h("button.primary", { disabled: !this.isEnough, onclick: finish }, "Finish"),
      iconButton("undo", "Take back the last point", () => this.undoPoint()),
      h("button", { onclick: async () => this.drop() }, "Cancel"),
    ];
  }

  #corners() {
    return this.shapesOf(state.site, currentFloor()).flat();
  }

  // Shapes that share the corner stay joined.
  #moveCorner(corner, to) {
    return edit((site, floor) => {
      for (const other of this.shapesOf(site, floor).flat()) {
        if (distance(other, corner) === 0) other.splice(0, 2, ...to);
      }
    });
  }

  // A wall may end a door's width from its start. An area has no gaps, so it closes from further off, if it is large.
  #closingReach() {
    const { kind, points } = this.draft;
    const size = Math.max(...points.map((point) => distance(point, points[0])));
    return Math.max(snapReach(), kind === "walls" ? 0 : Math.min(reach(), size / 4));
  }

  // To a corner close by; or else level with, or square above, the line's ends.
  #snapped(point) {
    const corner = nearest(corners(), point, snapReach());
    if (corner) return [...corner];
    const ends = [this.draft.points.at(-1), this.draft.points[0]].filter(Boolean);
    const aligned = (value, axis) => ends.find((end) => Math.abs(end[axis] - value) < snapReach())?.[axis] ?? value;
    return toCentimetre(point.map(aligned));
  }
}

function snapReach() {
  return Math.min(0.7 * reach(), FURTHEST_SNAP_M);
}
