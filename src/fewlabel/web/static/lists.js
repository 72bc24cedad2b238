// The search and history views.

import { currentItem, visit } from "./desk.js";
import { attempt, button, byId, el } from "./dom.js";
import { summary, thumbnail } from "./item.js";
import { flush } from "./outbox.js";
import { answerChip, project } from "./project.js";
import { get } from "./server.js";

const TYPING_MS = 150;

function entry(item) {
  return el(
    "div",
    { className: "card entry" },
    thumbnail(item),
    el("span", { className: "excerpt", dir: "auto" }, summary(item)),
    item.audit && el("span", { className: "quiet" }, "audit"),
    item.answer && answerChip(item.answer),
    button(() => visit([item.row]), item.answer ? "Change" : "Label"),
    button(() => showSimilar(item), "Similar"),
  );
}

/** A list that shows the reply to its newest question only, a page at a time. */
function listing(box, nextPage, whenShown = () => {}) {
  let newest = 0;
  return function load(path, query, earlier = []) {
    const asked = ++newest;
    attempt(async () => {
      await flush();
      const page = path ? await get(path, query) : { items: [] };
      if (asked !== newest) return;
      const items = [...earlier, ...page.items];
      box.replaceChildren(...items.map(entry));
      if (page.more) box.append(button(() => load(path, { ...query, ...nextPage(items.at(-1)) }, items), "Show more"));
      if (path && !items.length) box.append(el("p", { className: "quiet" }, "Nothing found."));
      whenShown(items);
    });
  };
}

const loadResults = listing(
  byId("search-results"),
  (last) => ({ after: last.row }),
  (items) => {
    const rows = items.filter((item) => !item.answer).map((item) => item.row);
    byId("label-results").hidden = !rows.length;
    byId("label-results").onclick = () => visit(rows.slice(0, 200));
  },
);
const loadHistory = listing(byId("history-results"), (last) => ({ before: last.answer.event }));
let similarTo = null;

export function showSimilar(item) {
  if (!item) return;
  similarTo = item;
  byId("search-text").value = "";
  if (location.hash === "#search") openSearch();
  else location.hash = "search";
}

export function openSearch() {
  const text = byId("search-text").value.trim();
  if (text) similarTo = null;
  byId("search-note").textContent = similarTo ? `Unanswered items like: ${summary(similarTo)}` : "";
  if (similarTo) loadResults(`similar/${similarTo.row}`, {});
  else loadResults(text && "search", { text });
  byId("search-text").focus();
}

export function openHistory() {
  const filter = byId("history-filter");
  const chosen = filter.value;
  filter.replaceChildren(
    new Option("All answers", ""),
    new Option("Put off until later", "kind=later"),
    new Option("Unusable", "kind=unusable"),
    ...project.classes.map(({ id, name }) => new Option(name, `class_id=${id}`)),
  );
  filter.value = [...filter.options].some(({ value }) => value === chosen) ? chosen : "";
  loadHistory("history", { text: byId("history-text").value, ...Object.fromEntries(new URLSearchParams(filter.value)) });
}

function afterTyping(field, action) {
  let timer;
  field.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(action, TYPING_MS);
  };
}

afterTyping(byId("search-text"), openSearch);
afterTyping(byId("history-text"), openHistory);
byId("history-filter").onchange = openHistory;
byId("similar").onclick = () => showSimilar(currentItem());
