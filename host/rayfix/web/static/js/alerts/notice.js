// Draws attention to the alerts that nobody has acknowledged: in the tab's title, and with a sound.

import { changed, state } from "../state.js";
import { stored } from "../stored.js";

const KEY = "rayfix-sound";
const REPEAT_MS = 10000;
const NOTES_HZ = [880, 660, 880];
const NOTE_S = 0.2;
let audio = null;
let soundedAt = Number.NEGATIVE_INFINITY;

export function unacknowledged() {
  return state.alerts.active.filter((alert) => alert.acknowledged === null);
}

export function wantsSound() {
  return stored[KEY] === "on";
}

/** A browser lets a page sound only once it has been touched. */
export function canSound() {
  return wantsSound() && audio?.state === "running";
}

export async function setSound(on) {
  stored[KEY] = on ? "on" : "off";
  changed();
  await wake();
  sound();
}

export function sound() {
  if (!canSound() || performance.now() < soundedAt + 1000 * NOTE_S * NOTES_HZ.length) return;
  soundedAt = performance.now();
  NOTES_HZ.forEach((frequency, index) => {
    const start = audio.currentTime + index * NOTE_S;
    const [tone, volume] = [new OscillatorNode(audio, { frequency }), new GainNode(audio)];
    volume.gain.setValueAtTime(0.5, start).exponentialRampToValueAtTime(0.01, start + NOTE_S);
    tone.connect(volume).connect(audio.destination);
    tone.start(start);
    tone.stop(start + NOTE_S);
  });
}

/** Call it whenever the server speaks, or fails to: a tab in the background draws nothing, and its timers are slow. */
export function notice() {
  const count = unacknowledged().length;
  const mark = state.connected ? (count ? `(${count}) ` : "") : "(!) ";
  markTitle(mark);
  if (mark && performance.now() > soundedAt + REPEAT_MS) sound();
}

export function markTitle(mark) {
  document.title = mark + document.title.replace(/^\((\d+|!)\) /, "");
}

function wake() {
  if (!wantsSound()) return;
  audio ??= Object.assign(new AudioContext(), { onstatechange: changed });
  return audio.resume();
}

for (const name of ["click", "keydown"]) document.addEventListener(name, wake);
wake();
