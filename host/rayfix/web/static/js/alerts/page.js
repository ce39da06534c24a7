// Alerts that are on, those that were, and the rules that raise them.

import { send } from "../api.js";
import { h } from "../dom.js";
import { MOST_RECENT_ALERTS, sameAlert } from "../events.js";
import { moment } from "../format.js";
import { liveRooms } from "../live/rooms.js";
import { gliding, liveMarkers, stateOf, tags } from "../live/tags.js";
import { drawMarkers } from "../map/markers.js";
import { state } from "../state.js";
import { checkbox } from "../widgets.js";
import { KINDS } from "./kinds.js";
import { setSound, unacknowledged, wantsSound } from "./notice.js";
import { rulesSection } from "./rules.js";

export const alertsPage = {
  title: "Alerts",
  icon: "alerts",
  overlay: () => liveRooms(),

  panel() {
    const { active, recent } = state.alerts;
    const unseen = unacknowledged();
    const earlier = recent.filter((alert) => !active.some((on) => sameAlert(on, alert)));
    const rest = recent.length >= MOST_RECENT_ALERTS && h("small", "These are the latest. The log has the rest.");
    return [
      h(
        "section",
        h(
          "div.row",
          h("h2.grow", "Alerts"),
          checkbox("Sound", { checked: wantsSound(), onchange: ({ target }) => setSound(target.checked) }),
        ),
        active.length ? h("ul.list", active.map(activeItem)) : allClear(),
        unseen.length > 1 && h("button", { onclick: () => acknowledge(unseen) }, `Acknowledge all ${unseen.length}`),
      ),
      rulesSection(),
      earlier.length > 0 && h("section", h("h3", "Earlier"), h("ul.list", earlier.map(earlierItem)), rest),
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
  if (isLocating || !state.site.alerts.some((rule) => KINDS[rule.when].where && rule.enabled)) {
    return h("p.note.good", "Nothing needs attention.");
  }
  return h("p.note.warn", "Nothing needs attention so far, but no model is running to tell which zone a tag is in.");
}

function activeItem(alert) {
  const isSeen = alert.acknowledged !== null;
  const button = h("button", { onclick: () => acknowledge([alert]) }, "Acknowledge");
  return item(alert, isSeen ? "warn" : "bad", !isSeen && button);
}

function earlierItem(alert) {
  return item(alert, alert.active ? "warn" : "good");
}

function item({ message, time, active, acknowledged }, tone, button) {
  const seen = active && acknowledged !== null && h("small.clip", `Acknowledged ${moment(acknowledged)}`);
  const text = h("span.grow", message, h("small.clip", moment(time)), seen);
  return h("li.item", { key: `${time} ${message}` }, h("span.dot", { class: tone }), text, button);
}

async function acknowledge(alerts) {
  const unlessOver = (refusal) => refusal.status === 404 || Promise.reject(refusal);
  await Promise.all(alerts.map((alert) => send("POST", "alerts/acknowledge", alert).catch(unlessOver)));
}
