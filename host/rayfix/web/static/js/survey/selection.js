// Selecting surveyed points on the map, to remove them.
import { h } from "../dom.js";
import { plural } from "../format.js";
import { bounds, nearest, pointOf } from "../map/geometry.js";
import { reach } from "../map/map.js";
import { theme } from "../map/theme.js";
import { changed, onFloor, setting, state } from "../state.js";
import { act } from "./actions.js";

const view = { active: false, keys: new Set(), corners: null };
const keyOf = ({ floor, x, y }) => JSON.stringify([floor, x, y]);
const points = () => state.survey?.points ?? [];
const selected = () => points().filter((point) => view.keys.has(keyOf(point)));

export const selection = {
  isActive: () => view.active,

  setActive(active) {
    setting(view, { active, keys: new Set() })();
  },

  hint() {
    const count = selected().length;
    return [
      h("span.grow", count ? plural(count, "point") : "Tap points, or drag a box round them."),
      h("button.danger", { disabled: !count, onclick: remove }, "Remove"),
      h("button", { onclick: () => selection.setActive(false) }, "Cancel"),
    ];
  },

  tap(tapped) {
    const point = nearest(points().filter(onFloor), tapped, reach(), pointOf);
    if (point && !view.keys.delete(keyOf(point))) view.keys.add(keyOf(point));
    changed();
  },

  grab(start) {
    const cancel = setting(view, { corners: null });
    const drop = () => {
      const [left, bottom, right, top] = bounds(view.corners ?? []);
      const isInside = ({ x, y }) => x >= left && x <= right && y >= bottom && y <= top;
      for (const point of points().filter(onFloor).filter(isInside)) view.keys.add(keyOf(point));
      cancel();
    };
    return { move: (end) => setting(view, { corners: [start, end] })(), drop, cancel };
  },

  draw(painter) {
    const style = { fill: theme.bad, stroke: theme.floor, width: 2 };
    for (const point of selected().filter(onFloor)) painter.circle(pointOf(point), point.walked ? 5 : 8, style);
    if (!view.corners) return;
    const [start, end] = view.corners;
    const box = [start, [start[0], end[1]], end, [end[0], start[1]]];
    painter.polygon(box, { fill: theme.bad, fillAlpha: 0.1, stroke: theme.bad });
  },
};

async function remove() {
  await act("remove", { points: selected() });
  selection.setActive(false);
}
