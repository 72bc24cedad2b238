// The class list beside the item, and the field that filters it.

import { byId, dot, el } from "./dom.js";
import { project, whenClassesChange } from "./project.js";

const field = byId("filter");
const list = byId("class-list");
let options = [];
let highlighted = -1;
let literal = false; // after "/", digits are part of a name
let choose = () => {};

// Decomposed, so that a Korean syllable still being typed matches.
const fold = (text) => text.normalize("NFKD").toLowerCase().replace(/[\s_]+/g, " ").trim();

export const whenChosen = (listener) => (choose = listener);
export const isTyping = () => field.value !== "" || literal || highlighted >= 0;

export function focus() {
  if (matchMedia("(pointer: fine)").matches) field.focus({ preventScroll: true });
}

export function startTyping() {
  literal = true;
  field.focus();
}

export function reset() {
  if (!isTyping()) return;
  field.value = "";
  literal = false;
  highlighted = -1;
  render();
}

export function move(step) {
  highlighted = Math.min(Math.max(highlighted + step, 0), options.length - 1);
  render();
  list.children[highlighted]?.scrollIntoView({ block: "nearest" });
}

export function chooseHighlighted() {
  if (options[highlighted]) choose(options[highlighted]);
}

function matching() {
  const typed = fold(field.value);
  const byName = (a, b) => a.name.localeCompare(b.name, undefined, { numeric: true });
  if (!typed) return [...project.classes.filter(({ key }) => key), ...project.classes.filter(({ key }) => !key).sort(byName)];
  const rank = (name) => (name === typed ? 0 : name.startsWith(typed) ? 1 : 2);
  const found = project.classes
    .filter(({ name }) => typed.split(" ").every((word) => fold(name).includes(word)))
    .sort((a, b) => rank(fold(a.name)) - rank(fold(b.name)));
  const exists = found.length && rank(fold(found[0].name)) === 0;
  return exists ? found : [...found, { id: null, name: field.value.trim() }];
}

function render() {
  options = matching();
  list.replaceChildren(...options.map(optionElement));
  if (!options.length) list.append(el("p", { className: "hint quiet" }, "No classes yet. Type a name and press Enter."));
  field.setAttribute("aria-activedescendant", highlighted >= 0 ? `option-${highlighted}` : "");
}

function optionElement(option, position) {
  const parts =
    option.id === null
      ? [el("kbd", {}, "+"), el("span", { className: "name" }, `Create “${option.name}”`)]
      : [
          el("kbd", {}, option.key ?? ""),
          dot(option.colour),
          el("span", { className: "name" }, ...option.name.split(/(?<=_)/).flatMap((part) => [part, el("wbr")])),
          el("small", {}, String(option.count)),
        ];
  const properties = { id: `option-${position}`, className: "option", role: "option" };
  // On pointerdown the list cannot be redrawn between press and release; a touch, though, may be a scroll.
  const element = el("div", { ...properties, ariaSelected: String(position === highlighted) }, ...parts);
  element.onpointerdown = (event) => {
    if (event.pointerType !== "mouse") return (element.onclick = () => choose(option));
    event.preventDefault();
    if (event.button === 0) choose(option);
  };
  return element;
}

field.addEventListener("input", () => {
  highlighted = field.value.trim() ? 0 : -1;
  render();
});
whenClassesChange(render);
render();
