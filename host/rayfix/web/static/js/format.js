const YEAR_S = 365 * 86400;

/** In two units at most, rounded to the smaller: "1 min 54 s", "2 days 23 h". */
export function duration(seconds) {
  const [whole, minutes, hours] = [1, 60, 3600].map((unit) => Math.max(0, Math.round(seconds / unit)));
  const pair = (count, per, large, small) =>
    `${Math.floor(count / per).toLocaleString()} ${large}${count % per ? ` ${count % per} ${small}` : ""}`;
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return pair(whole, 60, "min", "s");
  return minutes < 48 * 60 ? pair(minutes, 60, "h", "min") : pair(hours, 24, "days", "h");
}

export function ago(seconds) {
  if (seconds > YEAR_S) return "over a year ago";
  return seconds < 2.5 ? "now" : `${duration(seconds)} ago`;
}

export function metres(value) {
  return `${value.toFixed(1)} m`;
}

export function plural(count, noun) {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

export function moment(seconds) {
  const parts = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" };
  const date = new Date(seconds * 1000);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleString([], { ...parts, year });
}

/** The value of a datetime-local field. It is empty for what is no time. */
export function localTime(seconds) {
  if (Number.isNaN(new Date(seconds * 1000).getTime())) return "";
  const offsetSeconds = new Date(seconds * 1000).getTimezoneOffset() * 60;
  return new Date((seconds - offsetSeconds) * 1000).toISOString().slice(0, 16);
}
