// Step 4: zones, the named areas that fixes and alerts speak of.
import { h } from "../dom.js";
import { plural } from "../format.js";
import { zoneColour } from "../map/floor.js";
import { changed, onFloor, setting, state } from "../state.js";
import { form, nameInput, removeButton } from "../widgets.js";
import { edit, entryOf, removeFrom } from "./saving.js";
import { Sketch } from "./sketch.js";

const sketch = new Sketch((site, floor) =>
  site.zones.filter((zone) => zone.polygon && (zone.floor ?? floor.id) === floor.id).map((zone) => zone.polygon),
);
const naming = () => sketch.draft?.closed;

export const zonesStep = {
  title: "Zones",
  optional: true,
  sketch,
  aiming: () => !naming(),
  grab: (point) => sketch.grab(point),
  draw: (painter) => sketch.draw(painter),
  tap: (point) => !naming() && sketch.tap(point, "zone") && askName(),
  doubleTap: () => sketch.isEnough && askName(),
  summary: () => state.site.zones.length > 0 && plural(state.site.zones.length, "zone"),

  hint() {
    if (naming()) return nameForm();
    return sketch.draft ? sketch.buttons(askName) : "Tap the corners of a room, and the first again to close it.";
  },

  panel: () => [
    h("p.muted", "A zone is a named area, such as a room. Fixes say which zone a tag is in, and alerts can watch one."),
    h(
      "ul.list",
      state.site.zones.map((zone) => onFloor(zone) && zoneItem(zone)),
    ),
  ],
};

async function askName() {
  sketch.draft.closed = true;
  changed();
}

function nameForm() {
  const input = { name: "name", placeholder: "Name of the zone", "aria-label": "Name of the zone" };
  return form(
    ".row",
    addZone,
    h("input", { ...input, required: true, autofocus: true }),
    h("button.primary", "Add"),
    h("button", { type: "button", onclick: setting(sketch.draft, { closed: false }) }, "Back"),
  );
}

async function addZone({ name }) {
  const { draft } = sketch;
  const zone = { name: name.trim(), floor: draft.floor, polygon: draft.points };
  await edit((site) => {
    // A room that was surveyed by name is listed already, with no shape.
    const shapeless = site.zones.find((other) => other.name === zone.name && !other.polygon);
    if (shapeless) Object.assign(shapeless, zone);
    else site.zones.push(zone);
  });
  sketch.drop(draft);
}

function zoneItem(zone) {
  const rename = (name) => edit((site) => (entryOf(site.zones, "name", zone.name).name = name));
  return h(
    "li.item",
    h("span.dot.tag", { style: `color: ${zoneColour(zone.name)}` }),
    nameInput(zone.name, `Name of ${zone.name}`, rename),
    removeButton(`Remove ${zone.name}`, () => removeFrom("zones", zone)),
  );
}
