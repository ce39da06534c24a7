// What is being recorded, and ending it.
import { h } from "../dom.js";
import { plural } from "../format.js";
import { changed, now } from "../state.js";
import { act, recording } from "./actions.js";

// About how long it takes to get from a last tap on the map to the button.
const LAST_TAP_S = 3;
// When "End the walk" was pressed in the middle of a leg, and when that leg began.
let stopped = null;

const isStopped = () => stopped !== null && stopped.starts === recording()?.starts;

export function progress() {
  const { mode, starts, ends, readings, anchors, path, settle_s: settleS } = recording();
  const counts = `${plural(readings, "reading")}, ${plural(anchors, "anchor")}`;
  const row = (title, detail, label, onclick) => [
    ends != null && h("span.countdown.number", Math.max(0, Math.ceil(ends - now()))),
    h("span.grow", h("strong.clip", title), h("small.clip", detail)),
    h("button", { onclick }, label),
  ];
  const stop = () => act("stop");
  if (isStopped()) return row("Tap where you stopped", "to keep the last leg", "Discard", stop);
  if (mode === "walk") return row("Tap at the next turn", `This leg: ${counts}`, "End the walk", endWalk);
  const title = mode === "room" ? `Walk round ${path[0].zone}` : "Turn slowly on the spot";
  return row(title, now() < starts + settleS ? `The anchors settle for ${settleS} s` : counts, "Stop", stop);
}

export async function waypoint(place) {
  const time = isStopped() ? stopped.time : undefined;
  await act("waypoint", { ...place, time });
  if (time) await act("stop");
}

// The readings since the last tap have no place until the walker says where they ended.
async function endWalk() {
  const { starts, readings } = recording();
  if (!readings || now() - starts < LAST_TAP_S) return act("stop");
  stopped = { starts, time: now() };
  changed();
}
