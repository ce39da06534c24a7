// Asks a question in front of the page.
import { h, patch } from "./dom.js";

const dialog = document.getElementById("dialog");
let turn = Promise.resolve();

/**
 * Resolve with the index of the chosen one of `choices`, which are [label, class] pairs. Cancelling rejects with an
 * AbortError, so that whatever asked goes no further; main.js shows no message for that.
 */
export async function ask(title, body, choices, cancel = "Cancel") {
  const chosen = await inTurn(title, body, choices, cancel);
  if (chosen === "") throw new DOMException(title, "AbortError");
  return Number(chosen);
}

export function tell(title, body) {
  return inTurn(title, body, [], "Close");
}

function inTurn(...content) {
  turn = turn.then(() => show(...content));
  return turn;
}

function show(title, body, choices, cancel) {
  const button = (label, emphasis, value) =>
    h("button", { class: emphasis, onclick: async () => dialog.close(value) }, label);
  const buttons = choices.map(([label, emphasis], index) => button(label, emphasis, String(index)));
  patch(dialog, h("div.stack", h("h2", title), body, h("div.row.wrap.choices", button(cancel, null, ""), buttons)));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      patch(dialog);
      resolve(dialog.returnValue);
    };
  });
}
