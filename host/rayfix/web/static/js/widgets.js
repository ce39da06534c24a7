// Small views that several pages use.
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { RAMP } from "./map/cells.js";

export function iconButton(name, label, onclick, attributes = {}) {
  return h("button.plain", { type: "button", title: label, "aria-label": label, onclick, ...attributes }, icon(name));
}

export function removeButton(label, remove) {
  return iconButton("remove", label, remove);
}

/** A name that is saved as it is typed over. Unless that succeeds, the field goes back to what is true. */
export function nameInput(name, label, rename) {
  const onchange = async ({ target }) => {
    try {
      await rename(target.value.trim());
    } finally {
      target.value = name; // a name that did change gets a new field
    }
  };
  return h("input", { key: name, value: name, "aria-label": label, autocomplete: "off", onchange });
}

export function checkbox(label, attributes) {
  return h("label.row", h("input", { type: "checkbox", ...attributes }), label);
}

/** The server's messages are clauses, as for a terminal. A file's name keeps its case. */
export function sentence(clause) {
  return clause.replace(/^[a-z](?=[a-z']*[ ,])/, (letter) => letter.toUpperCase()).replace(/[^.?]$/, "$&.");
}

/** A row of exclusive choices, given as [value, label] pairs. */
export function segments(choices, chosen, choose) {
  const button = ([value, label]) =>
    h("button", { type: "button", "aria-pressed": String(value === chosen), onclick: () => choose(value) }, label);
  return h("div.segments", choices.map(button));
}

export function field(label, control) {
  return h("label.field", h("small", label), control);
}

export function select(choices, chosen, choose, attributes = {}) {
  const options = choices.map(([value, label]) => h("option", { value }, label));
  return h("select", { value: chosen, onchange: (event) => choose(event.target.value), ...attributes }, options);
}

/** A form that hands its named fields to `submit`, and clears itself if that succeeds. */
export function form(selector, submit, ...children) {
  const onsubmit = async (event) => {
    event.preventDefault();
    await submit(Object.fromEntries(new FormData(event.target)));
    event.target.reset();
  };
  return h(`form${selector}`, { onsubmit }, children);
}

export function bullets(texts) {
  return h(
    "ul",
    texts.map((text) => h("li", text)),
  );
}

export function figures(...pairs) {
  return h(
    "div.figures",
    pairs.map(([value, label]) => h("div", h("strong.clip", value), h("small", label))),
  );
}

export function bar(fraction, { colour, mark } = {}) {
  const percent = (value) => `${100 * Math.min(1, Math.max(0, value))}%`;
  return h(
    "span.bar",
    { style: colour && `color: ${colour}` },
    h("i", { style: `width: ${percent(fraction)}` }),
    mark != null && h("b", { style: `left: ${percent(mark)}` }),
  );
}

export function titled(title, detail) {
  return h("span.grow", h("strong.clip", title), detail && h("small.clip", detail));
}

export function legend(low, high) {
  const ramp = h("span.ramp", { style: `background: linear-gradient(to right, ${RAMP.join(", ")})` });
  return h("div.row", h("small.number", low), ramp, h("small.number", high));
}

export function dock(...children) {
  return h("div.floating.dock.row", children);
}
