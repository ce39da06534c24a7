// History: pick a tag and a period; see where the time went, replay it, export it.
import { h } from "../dom.js";
import { roomCards } from "../live/rooms.js";
import { floorCells, rampColour } from "../map/cells.js";
import { drawMarkers } from "../map/markers.js";
import { state } from "../state.js";
import { choices } from "./choices.js";
import { results, shown } from "./results.js";
import { timeline } from "./timeline.js";
import { close, load, loadIfOutdated, open, player, view } from "./view.js";

export const historyPage = {
  title: "History",
  icon: "history",
  enter: open,
  leave: close,
  overlay: () => player.range && view.summary.seconds > 0 && [rooms(view.summary), timeline(player, view.summary)],
  cells: () => (shown.heat && view.summary?.hottest ? floorCells(view.summary.heat, state.floor, heatColour) : null),

  drawMoving(painter) {
    drawMarkers(painter, player.markers(), view.tag);
    return player.playing;
  },

  panel() {
    loadIfOutdated();
    return [h("section", h("h2", "History"), view.logged?.length > 0 && choices()), outcome()];
  },
};

function outcome() {
  const { problem, summary, logged } = view;
  if (summary) return results(summary);
  if (problem?.retry)
    return h("section", h("p.note.bad", problem.message), h("button", { onclick: load }, "Try again"));
  if (logged?.length === 0) return h("section", h("p.muted", "The log has no fixes."));
  return h("section", problem ? h("p.note.warn", problem.message) : h("p.muted", "Loading…"));
}

function rooms({ heat, zones }) {
  if (heat.length || state.site.zones.some((zone) => zone.polygon)) return null;
  const names = zones.map(({ zone }) => zone);
  return roomCards(names, player.fixes());
}

// The square root keeps corridors visible beside a desk where someone sat all day.
function heatColour(seconds) {
  const share = Math.sqrt(seconds / view.summary.hottest);
  return rampColour(share).replace(")", ` / ${Math.min(1, 0.35 + share)})`);
}
