// Keeps the state in step with the server's event stream.
import { markTitle, notice, sound } from "./alerts/notice.js";
import { get, oneAtATime, url } from "./api.js";
import { dropOldVisitors, markAway, replaceFixes, takeFixes } from "./live/tags.js";
import { changed, setSite, state, toast } from "./state.js";
import { claim, shareStream } from "./tabs.js";

const RETRY_MS = 2000;
// The status comes every second. A server that has lost its power or its network never closes the stream.
const SILENCE_MS = 15000;
const LATEST_STATUS_S = 60;
export const MOST_RECENT_ALERTS = 100;
const TAKERS = {
  fixes: takeFixes,
  event: (event) => event.kind === "away" && markAway(event.tag),
  anchors: (anchors) => Object.assign(state, { anchors }),
  status: takeStatus,
  alert: takeAlert,
  acknowledgement: takeAcknowledgement,
};
let stream = null;
let timer = null;
let surveyKey = null;

export function connect() {
  disconnect();
  claim();
  const own = new EventSource(url("events"));
  stream = own;
  // Events wait until the state that they change has been loaded.
  const loaded = new Promise((resolve) => own.addEventListener("open", resolve)).then(() => loadAll(own));
  const fail = () => own === stream && lose();
  loaded.catch(fail);
  own.onerror = fail;
  expectWord();
  for (const [name, take] of Object.entries(TAKERS)) {
    own.addEventListener(name, async (event) => {
      expectWord();
      if (name === "status") claim();
      await loaded.catch(() => {});
      if (own !== stream) return;
      take(JSON.parse(event.data));
      notice();
      changed();
    });
  }
}

// A phone may have put the page to sleep meanwhile.
document.addEventListener("visibilitychange", () => document.hidden || connect());
shareStream(standBy, () => stream || connect());

function standBy() {
  disconnect();
  markTitle(""); // only the tab that listens knows what is still on
  timer = setTimeout(connect, SILENCE_MS);
}

function disconnect() {
  clearTimeout(timer);
  stream?.close();
  stream = null;
}

function expectWord() {
  clearTimeout(timer);
  timer = setTimeout(lose, SILENCE_MS);
}

function lose() {
  disconnect();
  state.connected = false;
  notice();
  changed();
  timer = setTimeout(connect, RETRY_MS);
  // If the token has been withdrawn, the server's own page says so, and takes the whereabouts off the screen.
  get("status").catch((refusal) => refusal.status === 401 && location.reload());
}

async function loadAll(own) {
  const [status, anchors, alerts, fixes] = await Promise.all([
    ...["status", "anchors", "alerts", "tags"].map((path) => get(path)),
    loadSite(),
  ]);
  if (own !== stream) return;
  Object.assign(state, { status, anchors, alerts, connected: true });
  takeStatus(status);
  replaceFixes(fixes);
  changed();
}

export async function loadStatus() {
  takeStatus(await get("status"));
  changed();
}

function takeStatus(status) {
  // One from the stream may be older than the answer to a request. If it is much older, a clock was set back.
  const lateS = state.status.time - status.time;
  if (lateS > 0 && lateS < LATEST_STATUS_S) return;
  if (status.erasures !== state.status.erasures) connect();
  Object.assign(state, { status, clockOffset: status.time - Date.now() / 1000 });
  if (status.site_revision !== state.revision) loadSite();
  if (keyOf(status.survey) !== surveyKey && needsSurvey()) loadSurvey();
  dropOldVisitors();
}

// The revision stands still during a timed recording, so what is loaded then may be newer than it says.
function keyOf({ revision, recording }) {
  return `${revision} ${Boolean(recording)}`;
}

// Where the site draws no floor, only the survey can say which part of the plane to show.
function needsSurvey() {
  const undrawn = state.site.floors.some((floor) => !floor.outline && !floor.plan);
  return state.surveying || (undrawn && state.status.survey.exists);
}

const loadSite = oneAtATime(async () => {
  const known = state.revision;
  const site = await get("site");
  // An edit from this page may have been saved meanwhile, and is newer.
  if (state.revision === known && site.revision !== known) setSite(site);
});

export const loadSurvey = oneAtATime(async () => {
  surveyKey = keyOf(state.status.survey);
  try {
    Object.assign(state, { survey: await get("survey"), surveyProblem: null });
  } catch (refusal) {
    Object.assign(state, { survey: null, surveyProblem: refusal.message });
    if (!refusal.status) surveyKey = null;
  }
  changed();
});

const loadActiveAlerts = oneAtATime(async () => {
  const { active } = await get("alerts", { limit: 0 });
  state.alerts = { ...state.alerts, active };
  changed();
});

export function sameAlert(one, other) {
  return one.time === other.time && one.message === other.message;
}

function takeAcknowledgement({ time, raised, message }) {
  const mark = (alert) =>
    sameAlert(alert, { time: raised, message }) ? { ...alert, acknowledged: alert.acknowledged ?? time } : alert;
  state.alerts = { active: state.alerts.active.map(mark), recent: state.alerts.recent.map(mark) };
}

function takeAlert(alert) {
  if (alert.active) {
    toast(alert.message, "warn");
    sound();
  }
  // The log, where the earlier ones come from, may or may not have had this one.
  const others = state.alerts.recent.filter((other) => !sameAlert(alert, other));
  state.alerts = { ...state.alerts, recent: [alert, ...others].slice(0, MOST_RECENT_ALERTS) };
  loadActiveAlerts().catch(lose);
}
