// Building elements. Strings always become text nodes, so an item's text or a class's name is never markup.

export const byId = (id) => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== null && child !== false));
  return element;
}

export const button = (onclick, ...children) => el("button", { type: "button", onclick }, ...children);

export function dot(colour) {
  const element = el("span", { className: "dot" });
  element.style.background = colour;
  return element;
}

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

const alerts = new Map();

/** Show a message until its source withdraws it with null. */
export function alarm(source, message) {
  if (message) alerts.set(source, message);
  else alerts.delete(source);
  byId("alert").textContent = [...alerts.values()].join(" ");
  byId("alert").hidden = alerts.size === 0;
}

/** Run something that the user asked for, and show it if it fails. */
export async function attempt(action) {
  try {
    await action();
    alarm("action", null);
  } catch (error) {
    alarm("action", error.message);
    setTimeout(() => alarm("action", null), 6000);
  }
}
