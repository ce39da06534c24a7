// The live map, with lists of tags and anchors.
import { h } from "../dom.js";
import { ago, duration, metres, plural } from "../format.js";
import { showFloor } from "../frame.js";
import { nearest } from "../map/geometry.js";
import { reach } from "../map/map.js";
import { drawMarkers, tagColour } from "../map/markers.js";
import { trueErrors } from "../model/learning.js";
import { isOutside, placeName } from "../places.js";
import { byName, found, noMatch, searchField } from "../search.js";
import { anchorName, canEdit, changed, floorName, state, tagName } from "../state.js";
import { figures, segments, titled } from "../widgets.js";
import { drawEvidence, evidencePanel, explain, explained } from "./evidence.js";
import { liveRooms } from "./rooms.js";
import { shareButton } from "./share.js";
import { ageOf, gliding, liveMarkers, stateOf, tags } from "./tags.js";

const view = { list: "tags", search: "" };

export const livePage = {
  title: "Live",
  icon: "live",
  panel: () => (tags.has(explained()) ? evidencePanel() : lists()),
  overlay: () => liveRooms(explain),
  leave: () => explain(null),

  drawMoving(painter) {
    drawEvidence(painter);
    drawMarkers(painter, liveMarkers(), explained());
    return gliding();
  },

  tap(point) {
    explain(nearest(liveMarkers(), point, 1.5 * reach(), (marker) => marker.point)?.tag ?? null);
  },
};

function show(values) {
  Object.assign(view, values);
  changed();
}

function lists() {
  const down = state.anchors.filter((anchor) => anchor.state === "down").length;
  const unplaced = state.site.tags.filter(({ id }) => !tags.has(id));
  const choices = [
    ["tags", plural(tags.size, "tag") + (tags.size && unplaced.length ? ` of ${tags.size + unplaced.length}` : "")],
    ["anchors", plural(state.anchors.length, "anchor") + (down ? `, ${down} down` : "")],
  ];
  return [
    h(
      "section",
      h(
        "div.row",
        h(
          "div.grow",
          segments(choices, view.list, (list) => show({ list })),
        ),
        shareButton(),
      ),
      view.list === "tags" ? tagList(unplaced) : anchorList(),
    ),
    state.status.true_errors.length > 0 && h("section", trueErrors()),
    view.list === "tags" ? tags.size > 0 && occupancy() : state.status.gateway.heartbeats.map(gatewaySection),
  ];
}

function tagList(unplaced) {
  const rows = [...tags.keys(), ...unplaced.map(({ id }) => id)].map((id) => ({
    id,
    name: tagName(id),
    tag: tags.get(id),
  }));
  const texts = ({ id, name, tag }) => [name, id, tag ? whereabouts(tag) : ""];
  const matches = found(rows, view.search, texts).sort((a, b) => !a.tag - !b.tag || byName(a.name, b.name));
  return [
    !tags.size && h("p.muted", whyNoTags()),
    searchField("Find a tag or zone", view.search, rows.length, (search) => show({ search })),
    view.search.trim() !== "" && !matches.length && noMatch(view.search),
    h(
      "ul.list",
      matches.map((row) => (row.tag ? tagItem(row) : unplacedItem(row))),
    ),
  ];
}

function whyNoTags() {
  const { gateway, model } = state.status;
  if (!canEdit()) return gateway.state === "live" ? "No tag has been located yet." : gateway.message;
  if (!state.site.anchors.length) return ["Start by ", h("a", { href: "#site" }, "drawing the site"), "."];
  if (gateway.state !== "live") return gateway.message;
  if (!state.site.tags.length) return ["No tags are followed yet. ", h("a", { href: "#site" }, "Add one"), "."];
  if (gateway.model) return "The gateway is running, and has located no tag yet.";
  if (model && gateway.on_host) return "The model is starting.";
  if (model) return ["The gateway has no model yet. ", h("a", { href: "#model" }, "Flash it"), "."];
  const train = h("a", { href: "#model" }, "train one now");
  if (["off", "blocked"].includes(state.status.learning.state)) return ["Positions need a model: ", train, "."];
  return ["Carry a tag about, and a model comes by itself in a few minutes. Or ", train, "."];
}

function whereabouts(tag) {
  const { fix } = tag;
  const isAway = stateOf(tag) === "away";
  if (isOutside(fix)) return isAway ? "Away, last outside" : "Outside";
  if (isAway) return fix.zone ? `Away, last in ${fix.zone}` : "Away";
  const floor = state.site.floors.length > 1 && floorName(fix.floor);
  return [state.site.zones.length || fix.zone ? placeName(fix) : null, floor].filter(Boolean).join(" · ");
}

function unplacedItem({ name }) {
  return h("li.item.away", h("span.dot.tag.away"), titled(name, "Not located yet"));
}

function tagItem({ tag, name }) {
  const { fix } = tag;
  const tagState = stateOf(tag);
  const radius = tagState !== "away" && !isOutside(fix) && fix.radius != null && `± ${metres(fix.radius)}`;
  const onclick = () => {
    showFloor(fix.floor);
    explain(fix.tag);
  };
  return h(
    "li",
    h(
      "button.item",
      { class: tagState, onclick },
      h("span.dot.tag", { class: tagState, style: tagState !== "away" && `color: ${tagColour(fix.tag)}` }),
      titled(name, [whereabouts(tag), radius].filter(Boolean).join(" · ")),
      h("small.number", { class: tagState === "stale" && "warn" }, ago(ageOf(tag))),
    ),
  );
}

function occupancy() {
  const present = [...tags.values()].filter((tag) => stateOf(tag) !== "away");
  const counts = new Map(state.site.zones.map((zone) => [zone.name, 0]));
  for (const name of present.map((tag) => placeName(tag.fix))) counts.set(name, (counts.get(name) ?? 0) + 1);
  const row = ([name, count]) => h("li.item", h("span.grow.clip", name), h("span.number.muted", plural(count, "tag")));
  return state.site.zones.length > 0 && h("section", h("h3", "Zones"), h("ul.list", [...counts].map(row)));
}

function anchorList() {
  const tones = { up: "good", down: "bad", unknown: "muted" };
  const labels = { up: "Up", down: "Down", unknown: "No word yet" };
  const item = (anchor) =>
    h(
      "li.item",
      h("span.dot", { class: tones[anchor.state] }),
      titled(anchorName(anchor.anchor), anchor.heard && `Heard a tag ${ago(state.status.time - anchor.heard)}`),
      h("small", { class: tones[anchor.state] }, labels[anchor.state]),
    );
  return h("ul.list", state.anchors.map(item));
}

function gatewaySection({
  gateway,
  firmware,
  runtime,
  uptime_s: uptime,
  free_bytes: free,
  tags: held,
  slots,
  model,
  drops,
}) {
  const dropped = Object.entries(drops).map(
    ([cause, count]) => `${count.toLocaleString()} ${cause.replaceAll("_", " ")}`,
  );
  return h(
    "section",
    h("h3", `Gateway on ${gateway}`),
    figures(
      [model ? `${held} of ${slots}` : "No model", "tags"],
      [duration(uptime), "running"],
      ...(free == null ? [] : [[`${Math.floor(free / 1024)} KB`, "free"]]),
    ),
    h("small", `Firmware ${firmware}, ${runtime}.`),
    dropped.length > 0 && h("p.note.warn", `Dropped: ${dropped.join(", ")}.`),
  );
}
