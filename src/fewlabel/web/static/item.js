// Showing an item: in full on the desk, and as a line in a list.

import { el } from "./dom.js";
import { imageAddress } from "./server.js";

const LONG_TEXT = 400;
const ofKind = (item, ...kinds) => item.fields.filter((field) => kinds.includes(field.kind));
const cellsOf = (item) => ofKind(item, "number", "date", "category");

export function fullItem(item) {
  const named = item.fields.length > 1;
  const images = ofKind(item, "image").map(({ name }) => el("img", { src: imageAddress(item.row, name), alt: name }));
  const texts = ofKind(item, "text").flatMap(({ name, value }) => [
    ...(named ? [el("div", { className: "field-name" }, name)] : []),
    el("p", { className: value.length > LONG_TEXT ? "text long" : "text", dir: "auto" }, value),
  ]);
  const cells = cellsOf(item).map(({ name, value }) =>
    el("div", {}, el("dt", { className: "field-name" }, name), el("dd", {}, value || "–")),
  );
  const parts = [...images, ...texts, ...(cells.length ? [el("dl", { className: "fields" }, ...cells)] : [])];
  return parts.length ? parts : [el("p", { className: "text" }, `Item ${item.id}`)];
}

export function summary(item) {
  const words = [...ofKind(item, "text"), ...cellsOf(item)].map(({ value }) => value).filter(Boolean);
  return words.join(" · ").slice(0, 300) || `Item ${item.id}`;
}

export function thumbnail(item) {
  const [image] = ofKind(item, "image");
  return image ? el("img", { src: imageAddress(item.row, image.name, 128), alt: "", loading: "lazy" }) : null;
}

const preloaded = new Map();

/** Fetch the next items' images now, so that they appear at once. */
export function preload(items) {
  const addresses = items.flatMap((item) => ofKind(item, "image").map(({ name }) => imageAddress(item.row, name)));
  for (const address of preloaded.keys()) if (!addresses.includes(address)) preloaded.delete(address);
  for (const src of addresses) if (!preloaded.has(src)) preloaded.set(src, el("img", { src }));
}
