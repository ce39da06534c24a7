// Choosing a tag to follow: from the radios in range, or by typing its id.
import { send } from "../api.js";
import { h } from "../dom.js";
import { anchorName, changed, setting, state, toast } from "../state.js";
import { form, sentence } from "../widgets.js";
import { hasOwnReaders } from "./boards.js";
import { addByIrk, edit } from "./saving.js";

const LISTEN_EVERY_MS = 1500;
const MOST_REMEMBERED = 1000;
const PHONE_HINT = "A phone or watch changes its address. Type irk: and then its identity resolving key.";
// Rows keep the order in which they came, and stay when their radio goes, so that none moves under a finger.
const view = { rows: new Map(), heard: [], typed: "", chosen: null, problem: null };
let timer = null;

export function startListening() {
  listen();
  timer = setInterval(listen, LISTEN_EVERY_MS);
}

export function stopListening() {
  clearInterval(timer);
  Object.assign(view, { rows: new Map(), heard: [], chosen: null });
}

export function picker() {
  return view.chosen ? nameForm() : [idForm(), h("small", PHONE_HINT), heading(), nearbyList()];
}

async function listen() {
  if (document.hidden) return;
  try {
    Object.assign(view, { heard: await send("POST", "nearby"), problem: null });
  } catch (refusal) {
    Object.assign(view, { heard: [], problem: sentence(refusal.message) });
  }
  if (view.rows.size > MOST_REMEMBERED) view.rows.clear();
  for (const radio of view.heard) view.rows.set(radio.label, radio);
  changed();
}

function idForm() {
  const oninput = ({ target }) => setting(view, { typed: target.value })();
  const choose = async ({ id }) => {
    if (/^\s*irk:/i.test(id)) return setting(view, { chosen: { label: "A phone or watch", irk: id } })();
    const { keys } = await send("POST", "nearby/typed", { id });
    const unknowable = keys.id && hasOwnReaders();
    const warning = unknowable && "readers know a tag only by its MAC address, or its iBeacon or Eddystone identity";
    setting(view, { chosen: { label: id.trim(), keys, warning } })();
  };
  const input = { name: "id", placeholder: "Search, or type an id", "aria-label": "Id of a tag", autocomplete: "off" };
  return form(
    ".row",
    choose,
    h("input", { ...input, value: view.typed, autocapitalize: "off", required: true, oninput }),
    h("button", "Use this id"),
  );
}

function heading() {
  const sort = () => setting(view, { rows: new Map(view.heard.map((radio) => [radio.label, radio])) })();
  return h("div.row", h("h3.grow", "In range"), h("button", { onclick: sort }, "Strongest first"));
}

function nearbyList() {
  const plain = (text) => text.toLowerCase().replace(/[-:. ]/g, "");
  const rows = [...view.rows.values()].filter(({ label }) => plain(label).includes(plain(view.typed)));
  if (!rows.length) return h("p.muted", view.rows.size ? "No radio in range has that in its id." : whyNone());
  const heard = new Set(view.heard);
  return h(
    "ul.list",
    rows.map((radio) => radioItem(radio, heard.has(radio))),
  );
}

function whyNone() {
  const { gateway } = state.status;
  if (view.problem || gateway.state !== "live") return view.problem ?? gateway.message;
  const canHear = !hasOwnReaders() || state.anchors.some((anchor) => anchor.state === "up");
  return canHear ? "Listening…" : "No reader is up, so nothing can be heard. Power one, or flash it under Boards.";
}

// Beacons of one make differ only at the end of a long id, so that comes first, and the id is shown whole.
function radioItem(radio, isHeard) {
  const { label, keys, rssi, anchor, warning } = radio;
  const [, major, minor] = label.match(/ibeacon.*-(\d+)-(\d+)$/i) ?? [];
  const signal = isHeard ? `${rssi} dBm at ${anchorName(anchor)}` : "Not heard now";
  const button = Object.keys(keys).length
    ? h("button", { onclick: setting(view, { chosen: radio }), "aria-label": `Follow ${label}` }, "Follow")
    : h("button.plain", { onclick: () => toast(`This radio can't be picked: ${warning}.`) }, "Why not?");
  return h(
    "li.item",
    { class: !isHeard && "away" },
    h(
      "span.grow",
      h("strong", major ? `iBeacon, major ${major}, minor ${minor}` : label),
      major && h("div", h("small", label)),
      h("small.clip", radio === view.heard[0] && h("b.good", "Strongest: "), signal),
    ),
    button,
  );
}

function nameForm() {
  const { label, warning } = view.chosen;
  const input = { name: "name", placeholder: "Who or what carries it", "aria-label": "Name of the tag" };
  return [
    h("small", label),
    warning && h("p.note.warn", sentence(warning)),
    form(
      ".row",
      follow,
      h("input", { ...input, required: true, autofocus: true }),
      h("button.primary", "Add"),
      h("button", { type: "button", onclick: setting(view, { chosen: null }) }, "Cancel"),
    ),
  ];
}

async function follow({ name }) {
  const { keys, label, irk } = view.chosen;
  if (irk) await addByIrk(name.trim(), irk);
  else await edit((site) => site.tags.push(keys.id ? { ...keys, name: name.trim() } : { id: name.trim(), ...keys }));
  view.rows.delete(label);
  setting(view, { chosen: null, typed: "" })();
}
