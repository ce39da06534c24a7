// Alerts that are on, those that were, and the rules that raise them.
import { h } from "../dom.js";
import { MOST_RECENT_ALERTS, sameAlert } from "../events.js";
import { moment } from "../format.js";
import { liveRooms } from "../live/rooms.js";
import { gliding, liveMarkers, stateOf, tags } from "../live/tags.js";
import { drawMarkers } from "../map/markers.js";
import { state } from "../state.js";
import { rulesSection } from "./rules.js";

export const alertsPage = {
  title: "Alerts",
  icon: "alerts",
  overlay: () => liveRooms(),

  panel() {
    const { active, recent } = state.alerts;
    const earlier = recent.filter((alert) => !active.some((on) => sameAlert(on, alert)));
    const rest = recent.length >= MOST_RECENT_ALERTS && h("small", "These are the latest. The log has the rest.");
    return [
      h("section", h("h2", "Alerts"), active.length ? alertList(active, "bad") : allClear()),
      rulesSection(),
      earlier.length > 0 && h("section", h("h3", "Earlier"), alertList(earlier, "warn"), rest),
    ];
  },

  drawMoving(painter) {
    drawMarkers(painter, liveMarkers(), null);
    return gliding();
  },
};

function allClear() {
  const { gateway, problem } = state.status;
  if (!state.connected) return h("p.note.warn", "Whether anything needs attention isn't known.");
  if (gateway.state === "deaf") return h("p.note.bad", gateway.message);
  if (problem) return h("p.note.warn", "No alert is on, but see the message above.");
  if (gateway.state === "replaying") return h("p.note.good", "No alert is on at this point of the replay.");
  if (gateway.state !== "live") return h("p.note.warn", "Nothing is being watched. ", gateway.message);
  // Another host's fixes need no model here.
  const isLocating = gateway.model || [...tags.values()].some((tag) => stateOf(tag) !== "away");
  if (isLocating || !state.site.alerts.some((rule) => rule.zone && rule.enabled)) {
    return h("p.note.good", "Nothing needs attention.");
  }
  return h("p.note.warn", "Nothing needs attention so far, but no model is running to tell which zone a tag is in.");
}

function alertList(alerts, tone) {
  const item = ({ message, time, active }) =>
    h(
      "li.item",
      h("span.dot", { class: active ? tone : "good" }),
      h("span.grow", message, h("small.clip", moment(time))),
    );
  return h("ul.list", alerts.map(item));
}
