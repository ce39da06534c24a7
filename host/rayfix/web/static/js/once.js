// A double tap acts once. dom.js puts every button and form through once(), so no page has to think of it.

export const DOUBLE_TAP_MS = 400;
const FINGER_PIXELS = 24;
const busy = new WeakSet();
let click = null;
let byTouch = false;

/** Wrap a handler. If it returns a promise, its element takes no more until that has settled, and a moment has passed. */
export function once(handler) {
  return async (event) => {
    const element = event.currentTarget;
    if (busy.has(element)) return event.preventDefault();
    const action = handler(event);
    if (!(action instanceof Promise)) return;
    const button = event.submitter ?? element;
    const moment = new Promise((resolve) => setTimeout(resolve, click ? DOUBLE_TAP_MS : 0));
    if (click) click.acted = true;
    busy.add(element);
    button.ariaDisabled = "true";
    Promise.allSettled([action, moment]).then(() => {
      busy.delete(element);
      button.ariaDisabled = null;
    });
    await action;
  };
}

/** Whether this is the second half of a double tap whose first half acted. Something else may be there by now. */
export function repeatsAction({ timeStamp, clientX, clientY }) {
  if (!click?.acted || timeStamp - click.timeStamp > DOUBLE_TAP_MS) return false;
  return Math.hypot(clientX - click.clientX, clientY - click.clientY) < FINGER_PIXELS;
}

function noteClick(event) {
  const { detail: count, timeStamp, clientX, clientY } = event;
  // Not every phone counts taps.
  if (count > (byTouch ? 0 : 1) && repeatsAction(event)) {
    event.preventDefault();
    event.stopPropagation();
  } else {
    // A key press has a count of 0.
    click = count ? { timeStamp, clientX, clientY, acted: false } : null;
  }
}

document.addEventListener("pointerdown", ({ pointerType }) => (byTouch = pointerType === "touch"), { capture: true });
document.addEventListener("click", noteClick, { capture: true });
