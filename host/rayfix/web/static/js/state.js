// What the page knows of the server. Change it, then call changed().

export const state = {
  site: null,
  revision: null,
  undo: null,
  displaced: [],
  status: null,
  connected: true,
  floor: null,
  anchors: [],
  alerts: { active: [], recent: [] },
  survey: null,
  surveyProblem: null,
  surveying: false,
  toasts: [],
  clockOffset: 0,
};

const TOAST_MS = 6000;
let render = () => {};
let scheduled = false;
let tagIndices = new Map();

export function onChange(callback) {
  render = callback;
}

export function changed() {
  if (scheduled) return;
  scheduled = true;
  requestAnimationFrame(() => {
    scheduled = false;
    render();
  });
}

/** An event handler that copies `values` into `target` and shows the result. */
export function setting(target, values) {
  return () => {
    Object.assign(target, values);
    changed();
  };
}

export function toast(message, tone = "") {
  const entry = { message, tone };
  state.toasts = [...state.toasts.slice(-2), entry];
  setTimeout(() => {
    state.toasts = state.toasts.filter((other) => other !== entry);
    changed();
  }, TOAST_MS);
  changed();
}

/** The server's time in seconds: a phone's own clock may be off. */
export function now() {
  return Date.now() / 1000 + state.clockOffset;
}

export function canEdit() {
  return state.status?.role === "editor";
}

export function currentFloor(site = state.site) {
  return site.floors.find((floor) => floor.id === state.floor);
}

/** Whether an anchor, zone, point or fix is on the floor shown. One with no floor is on the only floor. */
export function onFloor(thing) {
  return (thing.floor ?? state.site.floors[0].id) === state.floor;
}

export function floorName(id) {
  return state.site.floors.find((floor) => floor.id === id)?.name ?? `Floor ${id}`;
}

/** The tag's place in the site's list, if it has one. */
export function tagIndex(id) {
  return tagIndices.get(id);
}

export function tagName(id) {
  return state.site.tags[tagIndex(id)]?.name ?? id;
}

export function groupNames() {
  return [...new Set(state.site.tags.flatMap((tag) => tag.groups))].sort();
}

export function anchorName(id) {
  const known = state.site.anchors.find((anchor) => anchor.id === id) ?? state.anchors.find((row) => row.anchor === id);
  return known?.name ?? id;
}

export function setSite({ site, revision, undo, displaced }) {
  Object.assign(state, { site, revision, undo, displaced });
  tagIndices = new Map(site.tags.map(({ id }, index) => [id, index]));
  if (!currentFloor()) state.floor = site.floors[0].id;
  changed();
}
