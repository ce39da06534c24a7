// The one map that every page draws on. It has two canvases, so that moving tags don't redraw the plan.
import { Camera } from "./camera.js";
import { drawFloor, floorBounds, knownBounds } from "./floor.js";
import { watchGestures } from "./gestures.js";
import { Painter } from "./painter.js";

const FINGER_PIXELS = 16;

export const camera = new Camera();
const back = new Painter(camera);
const front = new Painter(camera);
let page = null;
let backIsStale = true;
let scheduled = false;
let fitting = true;

export function mountMap(element) {
  element.append(back.canvas, front.canvas);
  let middle = null;
  new ResizeObserver(() => {
    // A banner that appears above the map mustn't move the floor between two taps.
    const [before, { top, height }] = [middle, element.getBoundingClientRect()];
    middle = top + height / 2;
    if (camera.width === element.clientWidth) camera.pan(0, before - middle);
    Object.assign(camera, { width: element.clientWidth, height: element.clientHeight });
    redraw();
  }).observe(element);
  watchGestures(element, {
    pan: (right, down) => steer(() => camera.pan(right, down)),
    zoom,
    tap: (pixel) => page.tap?.(camera.toMetres(pixel)),
    doubleTap: (pixel) => page.doubleTap?.(camera.toMetres(pixel)),
    hover: (pixel) => page.hover?.(camera.toMetres(pixel)),
    grab(pixel) {
      const held = page.grab?.(camera.toMetres(pixel));
      return held && { ...held, move: (to) => held.move(camera.toMetres(to)) };
    },
  });
}

export function showOnMap(shown) {
  page = shown;
  redraw();
}

/** How many metres from a thing a tap may land and still mean it. */
export function reach() {
  return FINGER_PIXELS / camera.pixelsPerMetre;
}

export function zoom(factor, pixel) {
  steer(() => camera.zoom(factor, pixel));
}

/** Keep the whole floor in view until the user, or holdStill(), takes over. */
export function fit() {
  fitting = true;
  redraw();
}

/** Floors lie above one another, so a view that is held stays, unless nothing of the new floor would be in it. */
export function viewOtherFloor() {
  if (page?.steady) holdStill();
  const box = knownBounds();
  if (box && !camera.overlaps(box)) fit();
}

export function holdStill() {
  fitting = false;
}

function redraw() {
  backIsStale = true;
  schedule();
}

function steer(move) {
  holdStill();
  move();
  redraw();
}

function schedule() {
  if (scheduled || !page) return;
  scheduled = true;
  requestAnimationFrame(frame);
}

function frame() {
  scheduled = false;
  if (backIsStale) {
    if (fitting) camera.fit(floorBounds());
    back.clear();
    drawFloor(back, page.cells?.());
    page.drawStill?.(back);
    backIsStale = false;
  }
  front.clear();
  const stillMoving = page.drawMoving?.(front);
  if (stillMoving) schedule();
}
