// Whose history is shown, and of when. The address holds the choice, so that Back and reload keep it.
import { get } from "../api.js";
import { showFloor } from "../frame.js";
import { isOutside } from "../places.js";
import { changed, now, onFloor, state, tagIndex } from "../state.js";
import { Player } from "./player.js";

const HOUR_S = 3600;

export const player = new Player();
/** With a `span`, the period is that many seconds up to the newest fix, which in an old log is long ago. */
export const view = { tag: null, span: HOUR_S, start: 0, end: 0, logged: null, summary: null, problem: null };
let loading = null;
let loadedAt = null;

/** Show what the address asks for, or else what was shown last. */
export function open() {
  const query = new URLSearchParams(location.hash.split("?")[1]);
  const [span, start, end] = ["span", "start", "end"].map((key) => Number.parseFloat(query.get(key)));
  if (span > 0) Object.assign(view, { tag: query.get("tag"), span });
  else if (query.has("start")) Object.assign(view, { tag: query.get("tag"), span: null, start, end });
  history.replaceState(null, "", address());
  load();
}

export function close() {
  loading = null;
  player.close();
}

export function choose(values) {
  // A time that is being typed changes many times.
  const isRetyped = view.span === null && values.span === null;
  Object.assign(view, values);
  if (isRetyped || address() === location.hash) history.replaceState(null, "", address());
  else history.pushState(null, "", address());
  load();
}

/** Someone may have been erased, perhaps while the server was out of reach. */
export function loadIfOutdated() {
  if (!state.connected) loadedAt = null;
  else if (loadedAt !== state.status.erasures) load();
}

/** What was shown goes at once, so that it never stands under another choice's name. */
export async function load() {
  const own = Symbol();
  [loading, loadedAt] = [own, state.status.erasures];
  Object.assign(view, { summary: null, problem: null });
  player.close();
  changed();
  try {
    const logged = await get("history");
    if (own !== loading) return;
    takeLogged(logged);
    if (!logged.length || view.problem) return;
    const range = { tag: view.tag, start: view.start, end: view.end };
    const summary = await get("history/summary", range);
    if (own === loading) takeSummary(summary, range);
  } catch (refusal) {
    if (own === loading) view.problem = { message: `The history wasn't loaded. ${refusal.message}`, retry: true };
  } finally {
    changed();
  }
}

function address() {
  const { tag, span, start, end } = view;
  return `#history?${new URLSearchParams({ ...(tag && { tag }), ...(span ? { span } : { start, end }) })}`;
}

function takeLogged(logged) {
  const rows = logged.filter((row) => !view.tag || row.tag === view.tag);
  if (view.span) {
    const end = rows.length ? rows.reduce((last, row) => Math.max(last, row.last), -Infinity) : now();
    const first = rows.length ? rows.reduce((first, row) => Math.min(first, row.first), end) : end - HOUR_S;
    Object.assign(view, { start: Math.max(end - view.span, first - state.site.period), end });
  }
  const message = whatIsWrong(rows);
  Object.assign(view, { logged, problem: message && { message } });
  changed();
}

function whatIsWrong(rows) {
  if (view.tag && !rows.length) {
    const isListed = tagIndex(view.tag) !== undefined;
    return isListed ? "The log has no fixes of this tag." : "That tag isn't in the log. It may have been erased.";
  }
  if (!Number.isFinite(view.start + view.end)) return "Give both times in full.";
  return view.start < view.end ? null : "From must be before To.";
}

function takeSummary(summary, range) {
  // The heat map is drawn only within the outline.
  const shown = ({ floor, x, y, value }) => value.filter((_, at) => !isOutside({ floor, x: x[at], y: y[at] }));
  summary.hottest = summary.heat.flatMap(shown).reduce((a, b) => Math.max(a, b), 0);
  view.summary = summary;
  if (!summary.heat.some(onFloor)) showFloor(summary.heat[0]?.floor);
  player.open(range);
}
