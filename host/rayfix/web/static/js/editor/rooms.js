// The room that an anchor is in, which is enough to train without a map or a survey.
import { h } from "../dom.js";
import { state } from "../state.js";
import { field, form, nameInput } from "../widgets.js";
import { putInRoom } from "./offered.js";
import { edit } from "./saving.js";

const ROOM = { list: "room-names", placeholder: "Its room" };

/** Add the anchor whose id `next()` gives, with a room in place of a point on the map. */
export function roomForm(next, done) {
  const add = async ({ room }) => {
    await setRoom(next(), room.trim());
    done();
  };
  return form(
    ".row",
    add,
    field("Tap the map, or only name its room", h("input", { ...ROOM, name: "room", required: true })),
    h("button", { "aria-label": "Put it in this room" }, "Add"),
    h(
      "datalist",
      { id: ROOM.list },
      state.site.zones.map(({ name }) => h("option", { value: name })),
    ),
  );
}

export function roomInput({ id, zone }) {
  const input = nameInput(zone ?? "", `Room of ${id}`, (room) => setRoom(id, room));
  Object.assign(input.attributes, ROOM, { key: `${id} ${zone}` });
  return input;
}

function setRoom(id, room) {
  return edit((site, shown) => putInRoom(site, id, room, shown));
}
