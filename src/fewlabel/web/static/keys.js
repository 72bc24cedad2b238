// The keyboard on the labelling view.

import * as desk from "./desk.js";
import { byId } from "./dom.js";
import { showSimilar } from "./lists.js";
import * as picker from "./picker.js";
import { project } from "./project.js";

const ALWAYS = {
  ArrowDown: () => picker.move(1),
  ArrowUp: () => picker.move(-1),
  PageDown: () => byId("item").scrollBy(0, 0.8 * byId("item").clientHeight),
  PageUp: () => byId("item").scrollBy(0, -0.8 * byId("item").clientHeight),
};
const WHILE_TYPING = { Enter: picker.chooseHighlighted, Escape: picker.reset };
const OTHERWISE = {
  Enter: desk.acceptSuggestion,
  ArrowLeft: desk.undo,
  ArrowRight: () => desk.skip("later"),
  Delete: () => desk.skip("unusable"),
  Escape: desk.leaveDetour,
  "=": () => showSimilar(desk.currentItem()),
  "/": picker.startTyping,
};

function actionFor(event) {
  if (event.altKey) return null;
  if (event.ctrlKey || event.metaKey) return event.code === "KeyZ" && !event.shiftKey && !picker.isTyping() && desk.undo;
  if (event.key === "Enter" && event.target.closest("button, a")) return null;
  if (picker.isTyping()) return WHILE_TYPING[event.key];
  // By position too, so that the digits need no Shift on a French keyboard.
  const digit = event.shiftKey ? null : /^Digit(\d)$/.exec(event.code)?.[1];
  const option = project.classes.find(({ key }) => key && (key === event.key || key === digit));
  return option ? () => desk.label(option) : OTHERWISE[event.key];
}

addEventListener("keydown", (event) => {
  // The keys that compose or confirm a Korean, Japanese or Chinese syllable belong to the input method.
  if (byId("view-label").hidden || event.isComposing || event.keyCode === 229) return;
  const action = ALWAYS[event.key] ?? actionFor(event);
  if (action) {
    event.preventDefault();
    if (!event.repeat || ALWAYS[event.key]) action(); // a key held down must not label a run of items
  } else if (event.key.length === 1 && event.key !== " " && !event.ctrlKey && !event.metaKey) {
    byId("filter").focus();
  }
});

// A click on a button leaves the focus in the field, so that Enter still takes the suggestion.
byId("view-label").addEventListener("mousedown", (event) => {
  if (event.target.closest("button")) event.preventDefault();
});
