// Starting a job on the server, and showing how it goes.
import { send } from "../api.js";
import { h } from "../dom.js";
import { loadStatus } from "../events.js";
import { state } from "../state.js";
import { bar } from "../widgets.js";

const TONES = { done: "good", failed: "bad", cancelled: "warn" };

export async function startJob(name, body) {
  await send("POST", name, body);
  await loadStatus();
}

export function busy() {
  return state.status.job?.state === "running";
}

export function jobProgress(name) {
  const { job } = state.status;
  if (job?.name !== name) return null;
  if (job.state !== "running") return h("p.note", { class: TONES[job.state] }, job.message);
  const cancel = job.can_cancel && h("button", { onclick: () => startJob("cancel") }, "Cancel");
  return h("div.stack", job.fraction != null && bar(job.fraction), h("small", job.message), cancel);
}
