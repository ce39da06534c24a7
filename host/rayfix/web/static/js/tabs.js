// A browser allows six connections to one server. So of the tabs in the background, one keeps its stream at most.
import { canSound } from "./alerts/notice.js";

const channel = new BroadcastChannel("rayfix");
let shownAt = Date.now() + Math.random();

/** A tab that can sound comes first, and then the one that was shown last. */
function rank() {
  if (!document.hidden) shownAt = Date.now() + Math.random();
  return (canSound() ? 2 : 1) * 2 ** 44 + shownAt;
}

/** Tell the other tabs that this one is listening. */
export function claim() {
  channel.postMessage(rank());
}

/** In the background, `standBy` is called whenever a better tab claims the stream, and `takeOver` when a tab closes. */
export function shareStream(standBy, takeOver) {
  channel.onmessage = ({ data: theirs }) => {
    if (theirs === null) takeOver();
    else if (document.hidden && theirs > rank()) standBy();
  };
  window.addEventListener("pagehide", () => channel.postMessage(null));
}
