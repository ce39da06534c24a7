// Starts the page and switches between its parts.
//
// A page is an object with a `title`, an `icon` and `panel()`. It may also have `overlay()`, `enter()`, `leave()`,
// and what the map asks for: `cells()`, `drawStill()`, `drawMoving()`, `aiming()`, `tap()`, `doubleTap()`,
// `hover()`, `grab()`, and `steady` if the view is to stay put when the floor changes.
import { notice } from "./alerts/notice.js";
import { alertsPage } from "./alerts/page.js";
import { patch } from "./dom.js";
import { editorPage } from "./editor/page.js";
import { connect } from "./events.js";
import { banners, header, mapControls, tabs, toasts } from "./frame.js";
import { historyPage } from "./history/page.js";
import { livePage } from "./live/page.js";
import { mountMap, showOnMap } from "./map/map.js";
import { darkMode, readTheme } from "./map/theme.js";
import { modelPage } from "./model/page.js";
import { canEdit, changed, onChange, state, toast } from "./state.js";
import { surveyPage } from "./survey/page.js";
import { sentence } from "./widgets.js";

const VIEWING = { live: livePage, history: historyPage, alerts: alertsPage };
const EDITING = { site: editorPage, survey: surveyPage, model: modelPage };
const pages = () => (canEdit() ? { ...VIEWING, ...EDITING } : VIEWING);
const part = (id) => document.getElementById(id);
let page = null;

function start() {
  if (!state.status) return patch(part("banners"), banners());
  mountMap(part("map"));
  onChange(render);
  window.onhashchange = route;
  route();
}

function route() {
  const name = location.hash.slice(1).split("?")[0];
  const first = state.site.anchors.length || !canEdit() ? livePage : editorPage;
  page?.leave?.();
  page = Object.hasOwn(pages(), name) ? pages()[name] : first;
  part("panel").replaceChildren();
  part("overlay").replaceChildren();
  page.enter?.();
  render();
}

function render() {
  if (!Object.values(pages()).includes(page)) return route(); // another tab has opened the view link
  document.title = `${page.title} · ${state.site.name} · rayfix`;
  notice();
  patch(part("header"), header());
  patch(part("tabs"), tabs(pages(), page));
  patch(part("banners"), banners());
  patch(part("overlay"), mapControls(), page.overlay?.());
  patch(part("panel"), page.panel());
  patch(part("toasts"), toasts());
  part("map").classList.toggle("aiming", Boolean(page.aiming?.()));
  showOnMap(page);
}

readTheme();
darkMode.onchange = () => {
  readTheme();
  changed();
};
window.onunhandledrejection = (event) => {
  event.preventDefault();
  if (event.reason.name !== "AbortError") toast(sentence(event.reason.message), "bad");
};

onChange(start);
connect();
