// Turns mouse and touch input into pan, zoom, tap, hover and drag.
import { DOUBLE_TAP_MS, repeatsAction } from "../once.js";
import { between, distance } from "./geometry.js";

// How many pixels a tap may slip.
const slop = (event) => (event.pointerType === "touch" ? 10 : 6);

/** `on.grab(pixel)` may return {move, drop, cancel} to drag something; otherwise the drag pans. */
export function watchGestures(element, on) {
  const pointers = new Map();
  let press = null;
  let lastTap = null;

  const pixelOf = (event) => {
    const box = element.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  };

  element.onpointerdown = (event) => {
    if (event.button !== 0 || repeatsAction(event)) return;
    element.setPointerCapture(event.pointerId);
    const pixel = pixelOf(event);
    pointers.set(event.pointerId, pixel);
    if (pointers.size === 1) press = { pixel, moved: false, held: on.grab(pixel) };
    else letGo();
  };

  // A second finger means a pinch, whatever the first came down on.
  function letGo() {
    press.held?.cancel();
    Object.assign(press, { moved: true, held: null });
  }

  element.onpointermove = (event) => {
    const pixel = pixelOf(event);
    const before = pointers.get(event.pointerId);
    if (!before) return on.hover(pixel);
    press.moved ||= distance(pixel, press.pixel) > slop(event);
    if (!press.moved) return;
    pointers.set(event.pointerId, pixel);
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (other) pinch(other, before, pixel);
    else if (press.held) press.held.move(pixel);
    else on.pan(pixel[0] - before[0], pixel[1] - before[1]);
  };

  function pinch(still, before, after) {
    on.pan((after[0] - before[0]) / 2, (after[1] - before[1]) / 2);
    on.zoom(distance(still, after) / Math.max(1, distance(still, before)), between(still, after, 0.5));
  }

  element.onpointerup = element.onpointercancel = (event) => {
    if (!pointers.delete(event.pointerId) || pointers.size) return;
    if (event.type === "pointercancel") letGo();
    else if (press.moved) press.held?.drop();
    else tap(event);
  };

  function tap(event) {
    const isSoon = lastTap && event.timeStamp - lastTap.time < DOUBLE_TAP_MS;
    const isDouble = isSoon && distance(press.pixel, lastTap.pixel) <= slop(event);
    lastTap = { time: event.timeStamp, pixel: press.pixel };
    (isDouble ? on.doubleTap : on.tap)(press.pixel);
  }

  document.addEventListener("pointerdown", ({ target }) => {
    if (!element.contains(target)) lastTap = null;
  });

  element.onwheel = (event) => {
    event.preventDefault();
    on.zoom(Math.exp(-event.deltaY / 500), pixelOf(event));
  };
}
