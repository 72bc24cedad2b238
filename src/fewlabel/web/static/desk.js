// The labelling view: one item at a time, from a queue that is kept filled so that no key waits for the server.

import { alarm, attempt, button, byId, counted, el } from "./dom.js";
import { fullItem, preload, summary } from "./item.js";
import * as outbox from "./outbox.js";
import * as picker from "./picker.js";
import { answerName, classById, project, update } from "./project.js";
import { get, post, randomId } from "./server.js";

const POLL_MS = 1500;
const tab = randomId();
let current = null;
let queue = []; // the server's picks
let detour = []; // items that the user asked for; they come first
let auditing = false;
let loaded = false;
let epoch = 0; // rises when an answer or a change of mode makes a reply that is on its way stale
let answeredMeanwhile = [];
let refreshing = false;
let refreshAgain = false;
let undoing = Promise.resolve();

export const currentItem = () => current;

function show(item) {
  current = item ?? null;
  const card = byId("item");
  const nothing = loaded ? "Nothing is left to label here." : "Choosing an item…";
  card.replaceChildren(...(current ? fullItem(current) : [el("p", { className: "text quiet" }, nothing)]));
  card.dataset.id = current?.id ?? "";
  card.scrollTop = 0;
  showSuggestions();
}

function showSuggestions() {
  const suggested = (current?.suggestions ?? []).filter(
    (each, rank) => classById(each.class) && (rank === 0 || each.probability >= 0.02),
  );
  const buttons = suggested.map(({ class: id, probability }, rank) => {
    const share = el("small", {}, `${Math.round(100 * probability)}%`);
    return button(() => label(classById(id)), rank === 0 && el("kbd", {}, "Enter"), classById(id).name, share);
  });
  const none = !current ? "" : current.audit ? "No suggestion: it would sway the audit." : "Suggestions start with the second class.";
  const shown = buttons.length ? buttons : [el("span", { className: "quiet" }, none)];
  const box = byId("suggestions");
  if (box.dataset.row !== String(current?.row) || box.textContent !== shown.map((each) => each.textContent).join("")) {
    box.replaceChildren(...shown);
    box.dataset.row = current?.row;
  }
  byId("why").textContent = reasonShown();
}

function reasonShown() {
  if (!current) return "";
  const now = current.answer ? ` Now: ${answerName(current.answer)}.` : "";
  if (current.audit) return `A random item that measures the model; ${counted(project.audited, "item")} so far.${now}`;
  const left = detour.length ? ` (${detour.length} more; Esc leaves them)` : "";
  if (current.reason) return `Chosen by you${left}.${now}`;
  if (current.answer) return `Shown again.${now}`;
  return current.picked ? "Picked to teach the model the most." : "Taken at random while the next picks are made.";
}

function advance() {
  show(detour.shift() ?? queue.shift());
  preload([...detour, ...queue].slice(0, 4));
}

function answer(kind, option = {}) {
  if (!current) return;
  const { row } = current;
  const reason = current.audit ? "audit" : current.answer ? "corrected" : (current.reason ?? "picked");
  outbox.send({ row, kind, reason, class_id: option.id, class_name: option.name });
  byId("last").textContent = `${option.name ?? kind} ← ${summary(current)}`;
  answeredMeanwhile.push(row);
  queue = queue.filter((item) => item.row !== row);
  picker.reset();
  picker.focus();
  advance();
}

export const label = (option) => answer("label", option);
export const skip = (kind) => answer(kind);

export function acceptSuggestion() {
  const option = classById(current?.suggestions[0]?.class);
  if (option) label(option);
}

export function undo() {
  undoing = undoing.then(() =>
    attempt(async () => {
      if (!(await outbox.flush())) return;
      const item = await post("undo", { event: outbox.takeLastEvent() });
      byId("last").textContent = `Took back the answer for: ${summary(item)}`;
      putFirst([item]);
    }),
  );
}

function putFirst(items) {
  const rows = items.map((item) => item.row);
  if (current) (current.reason ? detour : queue).unshift(current);
  detour = [...items, ...detour.filter((item) => !rows.includes(item.row))];
  queue = queue.filter((item) => !rows.includes(item.row));
  epoch += 1;
  advance();
  refresh();
}

/** Label these rows next. */
export function visit(rows) {
  attempt(async () => {
    const { items } = await get("items", rows.map((row) => ["row", row]));
    putFirst(items.map((item) => ({ ...item, reason: "searched" })));
    location.hash = "label";
  });
}

export function leaveDetour() {
  detour = [];
  if (current?.reason) advance();
}

export function setAuditing(on) {
  byId("mode-train").ariaPressed = String(!on);
  byId("mode-audit").ariaPressed = String(on);
  [auditing, queue, detour, loaded] = [on, [], [], false];
  epoch += 1;
  show(null);
  picker.focus();
  refresh();
}

async function refresh() {
  if (refreshing) return void (refreshAgain = true);
  refreshing = true;
  try {
    const asked = epoch;
    answeredMeanwhile = [];
    const unsaved = outbox.unsavedRows();
    const reply = await post("next", { tab, audit: auditing, showing: current?.row, unsaved });
    alarm("server", null);
    update(reply);
    if (asked === epoch) take(reply);
  } catch (error) {
    alarm("server", outbox.unsavedRows().length ? null : error.message);
  }
  refreshing = false;
  if (refreshAgain) {
    refreshAgain = false;
    refresh();
  }
}

function take({ queue: offered, showing: [shown] }) {
  const taken = [current?.row, ...answeredMeanwhile, ...detour.map((item) => item.row)];
  queue = offered.filter((item) => !taken.includes(item.row));
  loaded = !answeredMeanwhile.length;
  if (!current) return advance();
  // A suggestion that is on screen stays, or Enter could take one that the user has not read.
  if (shown?.row === current.row && !current.suggestions.length && !current.audit) current.suggestions = shown.suggestions;
  showSuggestions();
  preload([...detour, ...queue].slice(0, 4));
}

export async function start() {
  picker.whenChosen(label);
  outbox.whenSaved(refresh);
  byId("undo").onclick = undo;
  byId("later").onclick = () => skip("later");
  byId("unusable").onclick = () => skip("unusable");
  byId("mode-train").onclick = () => setAuditing(false);
  byId("mode-audit").onclick = () => setAuditing(true);
  show(null);
  outbox.flush();
  setInterval(refresh, POLL_MS);
  await refresh();
}
