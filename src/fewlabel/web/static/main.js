// Starts the page, and switches between its views.

import { openClasses } from "./classes.js";
import * as desk from "./desk.js";
import { attempt, byId, el } from "./dom.js";
import "./keys.js";
import { openHistory, openSearch } from "./lists.js";
import { flush } from "./outbox.js";
import { focus } from "./picker.js";
import { whenLearnt } from "./project.js";
import { get } from "./server.js";

const standing = byId("view-standing");

function openStanding() {
  if (!standing.children.length) standing.append(el("p", { className: "quiet" }, "Drawing the map…"));
  attempt(async () => {
    await flush();
    standing.innerHTML = (await get("standing")).html; // the report's own template, which escapes users' text
  });
}

standing.onclick = ({ target }) => {
  if (target.dataset.row) desk.visit([target.dataset.row]);
  if ("audit" in target.dataset) {
    desk.setAuditing(true);
    location.hash = "label";
  }
};
whenLearnt(() => standing.hidden || openStanding());

const VIEWS = { label: focus, search: openSearch, history: openHistory, classes: openClasses, standing: openStanding };

function route() {
  const wanted = Object.hasOwn(VIEWS, location.hash.slice(1)) ? location.hash.slice(1) : "label";
  for (const name of Object.keys(VIEWS)) {
    byId(`view-${name}`).hidden = name !== wanted;
    document.querySelector(`nav a[href="#${name}"]`).ariaCurrent = name === wanted ? "page" : null;
  }
  VIEWS[wanted]();
}

addEventListener("hashchange", route);
await desk.start();
route();
