// What every view knows about the project: its classes and its counts.

import { alarm, byId, dot, el } from "./dom.js";

export const project = { classes: [], audited: 0 };
const listeners = [];
let afterLearning = () => {};

export const whenClassesChange = (listener) => listeners.push(listener);
export const whenLearnt = (listener) => (afterLearning = listener);
export const classById = (id) => project.classes.find((each) => each.id === id);

export function update({ name, items, labelled, audited, classes, learning, model, failure }) {
  const changed = JSON.stringify(classes) !== JSON.stringify(project.classes);
  const learnt = "model" in project && model !== project.model;
  Object.assign(project, { classes, audited, model });
  document.title = `${name} · fewlabel`;
  byId("project-name").textContent = name;
  byId("counts").textContent =
    `${learning ? "Learning… · " : ""}${labelled.toLocaleString("en")} of ${items.toLocaleString("en")} labelled`;
  alarm("learner", failure && `Labels are saved, but learning from them failed: ${failure}`);
  if (changed) listeners.forEach((listener) => listener());
  if (learnt) afterLearning();
}

export const answerName = ({ kind, class: id }) => classById(id)?.name ?? kind;

export function answerChip(answer) {
  const given = classById(answer.class);
  return el("span", { className: "chip" }, given ? dot(given.colour) : null, answerName(answer));
}
