// Updating the readers through the gateway, and striking off a stolen one.
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { busy, jobProgress, startJob } from "../model/jobs.js";
import { state } from "../state.js";
import { field, form, select } from "../widgets.js";

let chosen = "";

export function updateControls() {
  const readers = state.site.anchors.filter(({ id, mac }) => !mac && id !== state.site.network?.gateway_anchor);
  const choices = [["", "Choose one"], ...readers.map(({ id }) => [id, id])];
  const choice = select(choices, chosen, (name) => (chosen = name), { name: "stolen", required: true });
  return [
    h("h3", "Readers that are installed"),
    h("p.muted", "Bring them to this version and today's settings, through the gateway. Each restarts once."),
    h("button", { disabled: busy(), onclick: () => startJob("update") }, "Update the readers"),
    jobProgress("update"),
    form(
      ".stack",
      strikeOff,
      field("A reader that was stolen", choice),
      h("button", { disabled: busy() }, "Strike it off"),
    ),
  ];
}

async function strikeOff({ stolen: name }) {
  const effect = h("p", `Every board flashed as ${name} so far is refused, until it is flashed again over USB.`);
  await ask(`Strike off ${name}?`, effect, [["Strike off", "danger"]]);
  await startJob("strike-off", { name });
}
