// Every edit is saved at once. The server carries it through the survey and the rules, and keeps it for Undo.
import { get, send } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { setSite, state, toast } from "../state.js";
import { bullets } from "../widgets.js";

let queue = Promise.resolve();

/**
 * Apply `change(site, floor)` to a copy of the site and save that. Edits go out one at a time, in order, and `floor`
 * is the one that was shown when the edit was made. `move` rescales or shifts that floor with all that is on it.
 */
export function edit(change, move) {
  const shown = state.floor;
  return inTurn("Not saved", () => {
    const site = structuredClone(state.site);
    change(site, entryOf(site.floors, "id", shown));
    return save("PUT", "site", { site, revision: state.revision, move: move && { floor: shown, ...move } });
  });
}

/** Find an entry afresh, since an earlier edit may have moved or removed it. */
export function entryOf(list, key, name) {
  const entry = list.find((other) => other[key] === name);
  if (!entry) throw new Error(`${name} is no longer in the site`);
  return entry;
}

export function removeFrom(list, entry) {
  return edit((site) => {
    const index = site[list].findIndex((other) => JSON.stringify(other) === JSON.stringify(entry));
    if (index >= 0) site[list].splice(index, 1);
  });
}

export function undo() {
  return inTurn("Not undone", async () => {
    const { label } = await save("POST", "site/undo", { step: state.undo?.step });
    toast(`Undone: ${label}.`);
  });
}

/** Say whether the reader of an anchor that isn't where it was surveyed has `moved`, or was only drawn wrongly. */
export function explainMove(anchor, moved) {
  return inTurn("Not saved", async () => setSite(await send("POST", "site/moved", { anchor, moved })));
}

/** List a phone or watch by its identity resolving key, which is no part of the site. */
export function addByIrk(tag, irk) {
  return inTurn("Not saved", () => save("POST", "site/irk", { tag, irk, revision: state.revision }));
}

/** What can be undone also changes with the survey, which leaves the site's revision as it is. */
export function reloadSite() {
  return inTurn("Not loaded", async () => setSite(await get("site")));
}

async function inTurn(failure, task) {
  const turn = queue.then(task);
  queue = turn.catch(() => {});
  try {
    return await turn;
  } catch (refusal) {
    throw refusal.name === "AbortError" ? refusal : new Error(`${failure}: ${lowered(refusal.message)}`);
  }
}

function lowered(message) {
  return message.replace(/^[A-Z](?=[a-z'])/, (letter) => letter.toLowerCase());
}

async function save(method, path, body, dependents = "ask") {
  try {
    const saved = await send(method, path, { ...body, dependents });
    setSite(saved);
    return saved;
  } catch (refusal) {
    if (refusal.status === 409) setSite(await get("site"));
    if (!refusal.body?.dependents) throw refusal;
    await confirmRemoval(refusal.body);
    return save(method, path, body, "remove");
  }
}

function confirmRemoval({ label, dependents }) {
  const comfort = h("p.muted", "Readings aren't destroyed, but set aside in a file of the site's folder.");
  const hasRows = dependents.some((text) => /^[\d,]+ (survey reading|row)/.test(text));
  return ask(
    `${label[0].toUpperCase()}${label.slice(1)} also removes`,
    [bullets(dependents), hasRows && comfort],
    [["Go ahead", "danger"]],
  );
}
