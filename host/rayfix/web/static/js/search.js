// Finding things by a few typed letters, whatever their case and accents.
import { h } from "./dom.js";

const SEARCH_FROM = 6;
// Letters that have no plain one inside them to be found by taking the accent off.
const PLAIN = { ø: "o", ł: "l", đ: "d", ı: "i", ß: "ss", æ: "ae", œ: "oe" };

export const byName = new Intl.Collator(undefined, { numeric: true }).compare;

function plain(text) {
  const unaccented = text.normalize("NFKD").replace(/\p{Diacritic}/gu, "");
  return unaccented.toLowerCase().replace(/[øłđıßæœ]/g, (letter) => PLAIN[letter]);
}

/** The items among whose `texts(item)` is what was typed, or else those that have each word of it somewhere. */
export function found(items, typed, texts) {
  const wanted = plain(typed).trim();
  if (!wanted) return items;
  const having = (parts) =>
    items.filter((item) => {
      const text = plain(texts(item).join("\n"));
      return parts.every((part) => text.includes(part));
    });
  const exact = having([wanted]);
  return exact.length ? exact : having(wanted.split(/\s+/));
}

/** A short list needs none. */
export function searchField(label, typed, count, type) {
  const attributes = { type: "search", placeholder: label, "aria-label": label, value: typed };
  return (count >= SEARCH_FROM || typed !== "") && h("input", { ...attributes, oninput: (e) => type(e.target.value) });
}

export function noMatch(typed) {
  return h("p.muted", `Nothing matches “${typed.trim()}”.`);
}
