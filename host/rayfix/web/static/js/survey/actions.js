// Telling the server's recorder what to do.
import { send } from "../api.js";
import { loadStatus } from "../events.js";
import { state } from "../state.js";

export function recording() {
  return state.status.survey.recording;
}

export async function act(action, body) {
  await send("POST", `survey/${action}`, body);
  await loadStatus();
}
