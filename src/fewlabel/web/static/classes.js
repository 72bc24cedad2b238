// The view that adds, renames and merges classes.

import { attempt, byId, counted, dot, el } from "./dom.js";
import { flush } from "./outbox.js";
import { project, update, whenClassesChange } from "./project.js";
import { post } from "./server.js";

async function change(action, name, other) {
  await attempt(async () => {
    await flush();
    update(await post("classes", { action, name, other }));
  });
  openClasses();
}

function entry({ id, name, key, count, colour }) {
  const field = el("input", { value: name, ariaLabel: `Name of ${name}`, maxLength: 200 });
  field.onchange = () => change("rename", name, field.value);
  const merge = el("select", { ariaLabel: `Merge ${name} into` }, new Option("Merge into…", ""));
  // Filled on demand: with many classes, every list in full would be a large page.
  merge.onfocus = merge.onpointerdown = () => {
    if (merge.length === 1) merge.append(...project.classes.filter((each) => each.id !== id).map((each) => new Option(each.name, each.name)));
  };
  merge.onchange = () => {
    if (confirm(`Make every “${name}” a “${merge.value}”? This cannot be undone.`)) change("merge", name, merge.value);
    else merge.value = "";
  };
  const labels = el("span", { className: "quiet count" }, counted(count, "label"));
  return el("div", { className: "card entry" }, el("kbd", {}, key ?? ""), dot(colour), field, labels, merge);
}

export function openClasses() {
  byId("class-editor").replaceChildren(...project.classes.map(entry));
}

whenClassesChange(() => {
  if (!byId("view-classes").hidden && !byId("class-editor").contains(document.activeElement)) openClasses();
});
byId("add-class").onsubmit = (event) => {
  event.preventDefault();
  change("add", byId("new-class").value);
  event.target.reset();
};
