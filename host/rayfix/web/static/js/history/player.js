// Replays the log. It holds only the fixes round the cursor, and fetches more as the cursor moves.
import { get } from "../api.js";
import { showFloor } from "../frame.js";
import { freshness } from "../live/tags.js";
import { between } from "../map/geometry.js";
import { inView, placeOf } from "../map/markers.js";
import { isOutside } from "../places.js";
import { changed, onFloor, state } from "../state.js";

const [FRAMES_BEHIND, FRAMES_AHEAD] = [15, 45];
const FRAMES_A_SECOND = 5;
const TICK_MS = 200;

export class Player {
  range = null;
  speed = 10;
  problem = null;
  #cursor = 0;
  #sinceMs = null;
  #timer = null;
  #held = null;
  #loading = false;

  get playing() {
    return this.#sinceMs !== null;
  }

  get time() {
    const played = this.playing ? ((performance.now() - this.#sinceMs) / 1000) * this.speed : 0;
    return Math.min(this.range.end, this.#cursor + played);
  }

  open(range) {
    this.close();
    this.range = range;
    this.seek(range.end);
  }

  close() {
    this.#stop();
    [this.range, this.#held, this.problem] = [null, null, null];
  }

  seek(time) {
    this.#cursor = time;
    if (this.playing) this.#sinceMs = performance.now();
    this.#fill();
    changed();
  }

  play() {
    this.#sinceMs = performance.now();
    this.#timer = setInterval(() => this.#tick(), TICK_MS);
    this.seek(this.#cursor >= this.range.end ? this.range.start : this.#cursor);
  }

  pause() {
    this.#stop();
    this.seek(this.#cursor);
  }

  setSpeed(speed) {
    const { time } = this;
    this.speed = speed;
    this.seek(time);
  }

  /** The fix of each tag that is present at the cursor. */
  fixes() {
    if (!this.#held) return [];
    const { time } = this;
    const newest = this.#held.tracks.map((fixes) => fixes.findLast((fix) => fix.time <= time));
    return newest.filter((fix) => fix && time - fix.time <= 2 * this.#held.step);
  }

  markers() {
    if (!this.#held) return [];
    return this.#held.tracks.map((fixes) => markerAt(fixes, this.time, this.#held.step)).filter(Boolean);
  }

  #stop() {
    if (!this.playing) return;
    clearInterval(this.#timer);
    [this.#cursor, this.#sinceMs] = [this.time, null];
  }

  #tick() {
    if (this.time >= this.range.end) this.pause();
    this.#fill();
    changed();
  }

  #followFloor() {
    if (this.range.tag) showFloor(this.fixes()[0]?.floor);
  }

  async #fill() {
    if (!this.range) return;
    const { time, range } = this;
    const step = Math.max(state.site.period, this.playing ? this.speed / FRAMES_A_SECOND : 0);
    const held = this.#held;
    const enough =
      held?.step === step && time >= held.around - 5 * step && time <= held.around + (FRAMES_AHEAD / 2) * step;
    this.problem = null;
    if (enough) return this.#followFloor();
    if (this.#loading) return;
    this.#loading = true;
    const query = { tag: range.tag, start: time - FRAMES_BEHIND * step, end: time + FRAMES_AHEAD * step, step };
    try {
      const fixes = await get("history/fixes", query);
      if (range === this.range) this.#held = { around: time, step, tracks: tracksOf(fixes) };
    } catch (refusal) {
      if (range === this.range) {
        this.#stop();
        [this.#held, this.problem] = [null, refusal.message];
      }
    }
    this.#loading = false;
    changed();
    if (!this.problem) await this.#fill();
  }
}

function tracksOf(fixes) {
  const tracks = new Map(fixes.map((fix) => [fix.tag, []]));
  for (const fix of fixes) tracks.get(fix.tag).push({ ...fix, point: placeOf(fix) });
  return [...tracks.values()];
}

function markerAt(fixes, time, step) {
  const index = fixes.findLastIndex((fix) => fix.time <= time);
  const [fix, next] = [fixes[index], fixes[index + 1]];
  if (!fix?.point || !onFloor(fix) || time - fix.time > 2 * step) return null;
  const moving = next?.point && onFloor(next) && next.time - fix.time <= 2 * step;
  const before = fixes.slice(Math.max(0, index - FRAMES_BEHIND), index + 1);
  return inView({
    tag: fix.tag,
    outside: isOutside(fix),
    point: moving ? between(fix.point, next.point, (time - fix.time) / (next.time - fix.time)) : fix.point,
    radius: fix.radius,
    age: fix.age,
    state: freshness(fix.age),
    trail: before.filter((past) => past.point && onFloor(past)).map((past) => past.point),
  });
}
