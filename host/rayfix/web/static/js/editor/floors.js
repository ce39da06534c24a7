// Naming the site, and adding, naming and removing its floors.
import { h } from "../dom.js";
import { showFloor } from "../frame.js";
import { floorName, state } from "../state.js";
import { field, form, nameInput, removeButton } from "../widgets.js";
import { edit, entryOf, removeFrom } from "./saving.js";

export function floorsForm() {
  const { name, floors } = state.site;
  const input = { name: "id", placeholder: "Another floor, such as 2", "aria-label": "Name of a new floor" };
  return [
    field(
      "Name of the site",
      nameInput(name, "Name of the site", (typed) => edit((site) => (site.name = typed))),
    ),
    h("small", "Floors"),
    h("ul.list", floors.map(floorItem)),
    form(".row", addFloor, h("input", { ...input, required: true }), h("button", "Add floor")),
  ];
}

// The id stays, since the log and MQTT know the floor by it.
function floorItem(floor) {
  const rename = async (name) => {
    refuseTaken(name, floor);
    await edit((site) => (entryOf(site.floors, "id", floor.id).name = name || undefined));
  };
  return h(
    "li.item",
    nameInput(floorName(floor.id), `Name of floor ${floor.id}`, rename),
    state.site.floors.length > 1 && removeButton(`Remove floor ${floor.id}`, () => removeFrom("floors", floor)),
  );
}

async function addFloor(fields) {
  const id = fields.id.trim();
  refuseTaken(id);
  await edit((site) => site.floors.push({ id }));
  showFloor(id);
}

function refuseTaken(name, own) {
  if (state.site.floors.some((floor) => floor.id !== own?.id && [floor.id, floorName(floor.id)].includes(name))) {
    throw new Error(`Not saved: another floor is called ${name}.`);
  }
}
