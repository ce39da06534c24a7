import { h } from "./dom.js";

const PATHS = {
  live: "M12 21c-4-4-7-7.2-7-11a7 7 0 0 1 14 0c0 3.8-3 7-7 11zM9.5 10a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0-5 0",
  history: "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0M12 7v5l3.5 2",
  alerts: "M4.5 17.5h15L18 14.5V10a6 6 0 0 0-12 0v4.5zM10 21h4",
  site: "M4 4h16v16H4zM4 12h5M13 12h7M13 4v4M13 12v4",
  survey: "M5 12a7 7 0 1 0 14 0a7 7 0 1 0-14 0M12 2v5M12 17v5M2 12h5M17 12h5M12 12h.01",
  model: "M7 7h10v10H7zM10 3v4M14 3v4M10 17v4M14 17v4M3 10h4M3 14h4M17 10h4M17 14h4",
  share: "M12 15V4M8 7.5L12 4l4 3.5M7 11H5v9h14v-9h-2",
  edit: "M4 20l1-4.5L16 4.5 19.5 8 8.5 19zM13.5 7l3.5 3.5",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  back: "M14 6l-6 6 6 6",
  check: "M5 12.5l5 5L19 7",
  undo: "M8 5L4 9l4 4M4 9h10.5a5 5 0 0 1 0 10H10",
  remove: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13",
  play: "M8 5v14l11-7z",
  pause: "M8.5 5v14M15.5 5v14",
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14",
  image: "M4 5h16v14H4zM4 16l5-5 5 5 2.5-2.5L20 17M15.5 9h.01",
  ruler: "M3 9h18v7H3zM7.5 9v3M12 9v4M16.5 9v3",
};

export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: PATHS[name] }));
}
