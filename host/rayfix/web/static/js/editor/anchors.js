// Step 2: naming anchors and putting them in their places.
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { plural } from "../format.js";
import { showFloor } from "../frame.js";
import { placedAnchors } from "../map/floor.js";
import { nearest, pointOf, toCentimetre } from "../map/geometry.js";
import { reach } from "../map/map.js";
import { theme } from "../map/theme.js";
import { anchorName, floorName, setting, state } from "../state.js";
import { field, nameInput, removeButton } from "../widgets.js";
import { hasOwnReaders } from "./boards.js";
import { coordinates } from "./guides.js";
import { add, addAllButton, anchorEntry, offered } from "./offered.js";
import { roomForm, roomInput } from "./rooms.js";
import { edit, entryOf, removeFrom } from "./saving.js";

// The next tap places the anchor that is `picked` from the list, or else a new one, whose `name` may have been typed.
const view = { name: "", picked: null, dragged: null };

export const anchorsStep = {
  title: "Anchors",
  aiming: () => true,
  summary: () => state.site.anchors.length > 0 && plural(state.site.anchors.length, "anchor"),
  leave: setting(view, { picked: null }),

  hint() {
    const where = h("span", "Tap where ", h("strong", anchorName(view.picked ?? nextName())), " is.");
    if (view.picked) return [where, h("button", { onclick: setting(view, { picked: null }) }, "Cancel")];
    return h("span", where, " Drag an anchor to move it.");
  },

  panel() {
    const oninput = (event) => setting(view, { name: event.target.value, picked: null })();
    return [
      h(
        "p.muted",
        "Anchors are the fixed radios. Give each the name that you flash it with, or its name in ESPresense.",
      ),
      field("Name of the next anchor", h("input", { value: view.name, placeholder: nextName(), oninput })),
      namesake() && h("p.note.warn", `${whereIs(namesake())} Choose another name, unless you mean to move it.`),
      roomForm(() => view.picked ?? nextName(), setting(view, { name: "", picked: null })),
      addAllButton(),
      h("ul.list", [...offered(), ...state.site.anchors].map(anchorItem)),
    ];
  },

  async tap(point) {
    const { name, picked } = view;
    if (!name && !picked && anchorAt(point)) return;
    const taken = !picked && namesake();
    if (taken) await ask(`Move ${taken.id} here?`, h("p", whereIs(taken)), [["Move it here", "primary"]]);
    setting(view, { name: "", picked: null })();
    try {
      // A name is made up when this edit's turn comes, so that two quick taps make two anchors.
      await edit((site, floor) => place(site, floor, picked ?? (taken?.id || name.trim() || freeName()), point));
    } catch (refusal) {
      setting(view, { name, picked })();
      throw refusal;
    }
  },

  grab(start) {
    const anchor = anchorAt(start);
    if (!anchor) return null;
    const cancel = setting(view, { dragged: null });
    const drop = () => {
      const point = view.dragged;
      cancel();
      return point && edit((site, floor) => place(site, floor, anchor.id, point));
    };
    return { move: (dragged) => setting(view, { dragged })(), drop, cancel };
  },

  draw(painter) {
    if (view.dragged) painter.diamond(view.dragged, 9, { fill: theme.accent, stroke: theme.floor, width: 2 });
  },
};

function anchorAt(point) {
  return nearest(placedAnchors(), point, reach(), pointOf);
}

function listed(id) {
  return state.site.anchors.some((anchor) => anchor.id === id);
}

function nextName() {
  return view.name.trim() || freeName();
}

function freeName() {
  let number = state.site.anchors.length + 1;
  while (listed(`anchor-${number}`)) number += 1;
  return offered()[0]?.id ?? `anchor-${number}`;
}

/** The anchor on the map, of any floor, that already has the typed name. */
function namesake() {
  const typed = view.name.trim().toLowerCase();
  const isCalled = ({ id, name }) => [id, name].some((own) => own?.toLowerCase() === typed);
  return state.site.anchors.find((anchor) => pointOf(anchor) && isCalled(anchor));
}

function whereIs(anchor) {
  return `${anchorName(anchor.id)} is already at ${placeText(anchor)}.`;
}

function placeText(anchor) {
  return coordinates(pointOf(anchor)) + (state.site.floors.length > 1 ? ` on ${floorName(anchor.floor)}` : "");
}

function place(site, floor, id, point) {
  const [x, y] = toCentimetre(point);
  Object.assign(anchorEntry(site, id), { x, y, floor: floor.id });
}

/** An anchor's id is what its radio calls itself. Once there may be such a radio, the user may want only a label. */
async function rename({ id, name: label }, name, isHeard) {
  const others = state.site.anchors.filter((anchor) => anchor.id !== id);
  if (others.some((anchor) => [anchor.id, anchor.name].includes(name))) {
    throw new Error(`Not saved: another anchor is called ${name}.`);
  }
  const isLabel =
    !name || name === id || ((isHeard || label || state.status.survey.exists) && (await wantsLabel(id, name)));
  const values = isLabel ? { name: name && name !== id ? name : undefined } : { id: name, name: undefined };
  await edit((site) => Object.assign(entryOf(site.anchors, "id", id), values));
}

async function wantsLabel(id, name) {
  const matching = hasOwnReaders() ? "flash its reader and the gateway again" : "rename its node to match";
  const body = [
    h("p", `Its radio calls itself ${id}. A label changes only what the page shows.`),
    h("p", `A new id changes the survey too, and you must then ${matching}, and train again.`),
  ];
  const choices = [["Change the id"], ["Change the label", "primary"]];
  return (await ask(`Call it ${name}?`, body, choices)) === 1;
}

function anchorItem(anchor) {
  const { id, name } = anchor;
  const health = state.anchors.find((row) => row.anchor === id)?.state;
  const tone = { up: "good", down: "bad" }[health];
  const pick = () => {
    if (pointOf(anchor)) showFloor(anchor.floor);
    setting(view, { name: "", picked: id })();
  };
  const title = listed(id)
    ? nameInput(name ?? id, `Name of ${id}`, (typed) => rename(anchor, typed, Boolean(tone)))
    : h("strong.clip", name ?? id);
  const detail = [name && id, pointOf(anchor) ? placeText(anchor) : "Not on the map yet"].filter(Boolean).join(" · ");
  return h(
    "li.item",
    h("span.dot", { class: tone ?? "muted" }),
    h("span.grow", title, h("small.clip", detail), roomInput(anchor)),
    !listed(id) && anchor.zone && h("button.plain", { onclick: () => add([anchor]), "aria-label": `Add ${id}` }, "Add"),
    h("button.plain", { onclick: pick, "aria-label": `Place ${id}` }, pointOf(anchor) ? "Move" : "Place"),
    listed(id) && removeButton(`Remove ${id}`, () => removeFrom("anchors", anchor)),
  );
}
