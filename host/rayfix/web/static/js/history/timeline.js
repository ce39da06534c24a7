// The scrubber under the map. For one tag, its visits to zones colour the bar.
import { h } from "../dom.js";
import { moment } from "../format.js";
import { iconButton, select } from "../widgets.js";
import { described } from "./results.js";

const SPEEDS = [1, 10, 60, 600].map((speed) => [speed, `${speed}×`]);
const SLOTS = 600;

export function timeline(player, { visits, gaps }) {
  const { start, end } = player.range;
  const isNow = (stretch) => stretch.start < player.time && player.time <= stretch.end;
  const stretch = visits.find(isNow) ?? gaps.find(isNow);
  const toggle = player.playing
    ? iconButton("pause", "Pause", () => player.pause())
    : iconButton("play", "Play", () => player.play());
  const oninput = ({ target }) => player.seek(start + target.valueAsNumber);
  const slider = { type: "range", min: 0, max: Math.ceil(end - start), value: Math.ceil(player.time - start) };
  return h(
    "div.floating.dock.wide.row",
    toggle,
    h(
      "div.grow",
      h("div.timeline", stripes(visits, start, end), h("input", { ...slider, "aria-label": "Time", oninput })),
      player.problem
        ? h("small.bad", `The fixes of this moment weren't loaded. ${player.problem}`)
        : h("small.number.clip", moment(player.time), stretch && ` · ${described(stretch).name}`),
    ),
    h(
      "div",
      select(SPEEDS, player.speed, (speed) => player.setSpeed(Number(speed)), { "aria-label": "Speed" }),
    ),
  );
}

// One path a colour and at most one stripe a slot, however many visits there were.
function stripes(visits, start, end) {
  const slot = (time) => Math.round(((time - start) / (end - start)) * SLOTS);
  const paths = new Map();
  for (const visit of visits) {
    const [left, right] = [slot(visit.start), slot(visit.end)];
    if (right === left) continue;
    const { colour } = described(visit);
    paths.set(colour, `${paths.get(colour) ?? ""}M${left} 0H${right}V1H${left}z`);
  }
  const shapes = [...paths].map(([fill, d]) => h("path", { d, fill, opacity: 0.75 }));
  return h("svg", { viewBox: `0 0 ${SLOTS} 1`, preserveAspectRatio: "none" }, shapes);
}
