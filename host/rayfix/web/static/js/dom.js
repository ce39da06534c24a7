// Views are functions that describe elements with h(); patch() makes the document match.
// Strings only ever become text nodes or attribute values, so a name can't turn into markup.
import { once } from "./once.js";

const SVG_TAGS = new Set(["svg", "path"]);
const PROPERTIES = new Set(["value", "checked"]);
const described = new WeakMap();

/** Describe an element: h("button.primary", {onclick}, "Save"). Attributes are optional. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  const names = [...classes, attributes.class].filter(Boolean).join(" ");
  return new Description(tag, { ...attributes, class: names || null }, rest);
}

class Description {
  constructor(tag, attributes, children) {
    Object.assign(this, { tag, attributes, children });
  }
}

/** Update in place, so that focus, typing and clicks survive the updates of every second. */
export function patch(parent, ...children) {
  const wanted = children.flat(Infinity);
  wanted.forEach((child, index) => {
    const existing = parent.childNodes[index];
    const node = child instanceof Description ? element(existing, child) : text(existing, child);
    if (!existing) parent.append(node);
    else if (node !== existing) existing.replaceWith(node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

// What is left out (false, null) keeps its place as empty text, so that its siblings keep theirs.
function text(existing, value) {
  const data = value === false ? "" : String(value ?? "");
  if (existing?.nodeType !== Node.TEXT_NODE) return document.createTextNode(data);
  if (existing.data !== data) existing.data = data;
  return existing;
}

function element(existing, { tag, attributes, children }) {
  const reusable = existing?.localName === tag && described.get(existing).key === attributes.key;
  const node = reusable ? existing : create(tag);
  const before = described.get(node) ?? {};
  patch(node, children);
  for (const name of Object.keys({ ...before, ...attributes })) {
    if (name !== "key" && before[name] !== attributes[name]) assign(node, name, attributes[name]);
  }
  described.set(node, attributes);
  if (!reusable && attributes.autofocus) queueMicrotask(() => node.focus());
  return node;
}

function create(tag) {
  return SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

function assign(node, name, value) {
  if (name === "onclick" || name === "onsubmit") node[name] = value && once(value);
  else if (name.startsWith("on")) node[name] = value;
  else if (PROPERTIES.has(name)) node[name] = value ?? "";
  else if (name === "style") node.style.cssText = value ?? "";
  else if (value == null || value === false) node.removeAttribute(name);
  else node.setAttribute(name, value);
}
