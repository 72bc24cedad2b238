// Answers on their way to the server. Each stays in the browser's storage until the server has it on disk.

import { alarm, byId, counted } from "./dom.js";
import { identity, post, randomId } from "./server.js";

const PREFIX = `fewlabel/${identity}/`;
const RETRY_MS = 1000;

const waiting = Object.keys(localStorage)
  .filter((key) => key.startsWith(PREFIX))
  .map((key) => JSON.parse(localStorage.getItem(key)))
  .sort((a, b) => a.time - b.time);
const savedEvents = []; // this tab's own, for undo
let sending = null;
let failure = null;
let afterSave = () => {};

export const unsavedRows = () => waiting.map((answer) => answer.row);
export const takeLastEvent = () => savedEvents.pop() ?? null;
export const whenSaved = (listener) => (afterSave = listener);

export function send(answer) {
  const stamped = { ...answer, request: randomId(), time: performance.timeOrigin + performance.now() };
  localStorage.setItem(PREFIX + stamped.request, JSON.stringify(stamped));
  waiting.push(stamped);
  alarm("refused", null);
  flush();
}

/** Resolves once everything is saved or a save has failed, to whether everything is saved. */
export function flush() {
  showState();
  sending ??= sendAll().finally(() => (sending = null));
  return sending;
}

async function sendAll() {
  while (waiting.length) {
    try {
      savedEvents.push((await post("answers", waiting[0])).event);
      failure = null;
    } catch (error) {
      if (error.status !== 400) {
        failure = error.message;
        showState();
        setTimeout(flush, RETRY_MS);
        return false;
      }
      alarm("refused", `An answer was refused, and its item will come back. ${error.message}`);
    }
    localStorage.removeItem(PREFIX + waiting.shift().request);
    showState();
    afterSave();
  }
  return true;
}

function showState() {
  const state = !waiting.length ? "" : failure ? "failed" : "pending";
  byId("saving").className = state;
  byId("saving").textContent = { "": "Saved", pending: "Saving…", failed: "Not saved" }[state];
  const kept = `Not saved yet: ${counted(waiting.length, "answer")}, kept in this browser until saving works.`;
  alarm("outbox", state === "failed" ? `${kept} ${failure}` : null);
}

addEventListener("beforeunload", (event) => {
  if (waiting.length && failure) event.preventDefault();
});
