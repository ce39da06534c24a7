// Receivers that are heard from but aren't anchors yet. Home Assistant's come with their names, rooms and floors.
import { h } from "../dom.js";
import { plural } from "../format.js";
import { state } from "../state.js";
import { edit, entryOf } from "./saving.js";

export function offered() {
  return state.anchors
    .filter(({ anchor }) => !state.site.anchors.some(({ id }) => id === anchor))
    .map(({ anchor, name, zone, floor }) => ({ id: anchor, name, zone, floor }));
}

/** Return the site's anchor with this id. A new one is added, under the name that it was offered with. */
export function anchorEntry(site, id) {
  if (!site.anchors.some((anchor) => anchor.id === id)) {
    site.anchors.push({ id, name: offered().find((offer) => offer.id === id)?.name });
  }
  return entryOf(site.anchors, "id", id);
}

/** Put an anchor in a room. A room that is new to the site is on `floor`. */
export function putInRoom(site, id, room, floor) {
  const anchor = anchorEntry(site, id);
  const zone = site.zones.find(({ name }) => isSame(name, room));
  anchor.zone = room || undefined;
  if (room && anchor.x == null) anchor.floor = zone?.floor ?? floor.id;
}

export function addAllButton() {
  const offers = offered().filter(({ zone }) => zone);
  const label = `Add ${plural(offers.length, "scanner")} from Home Assistant`;
  return offers.length > 0 && h("button.primary", { onclick: () => add(offers) }, label);
}

export function add(offers) {
  return edit((site, shown) => {
    for (const { id, zone, floor } of offers)
      putInRoom(site, id, zone, floor ? floorCalled(site, floor, shown) : shown);
  });
}

/** A floor is added only to a site that has no map: on one that has, it would be a second name for a drawn one. */
function floorCalled(site, name, shown) {
  const known = site.floors.find((floor) => isSame(floor.name, name) || isSame(floor.id, name));
  const hasMap = site.floors.some(({ outline, plan }) => outline || plan) || site.anchors.some(({ x }) => x != null);
  if (known || hasMap) return known ?? shown;
  const [first, second] = site.floors;
  if (!second && !first.name && !site.anchors.length) return Object.assign(first, { name });
  for (const entry of [...site.anchors, ...site.zones]) if (!second) entry.floor ??= first.id;
  site.floors.push({ id: name, name });
  return site.floors.at(-1);
}

function isSame(one, other) {
  return one?.toLowerCase() === other.toLowerCase();
}
