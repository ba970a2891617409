// Elements are built, never parsed from strings, so that names and notes stay text.

import { query } from "./api.js";

const SVG = new Set(["svg", "path", "circle"]);

/** h("a.big", { href }, "text") */
export function h(spec, ...parts) {
  const [tag, ...classes] = spec.split(".");
  const node = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  if (parts[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(parts.shift())) {
      if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
      else if (name === "style") Object.assign(node.style, value);
      else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
    }
  }
  return fill(node, parts);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

/** A region that is drawn again only when its data changes, and keeps the keyboard's place when it is. */
export function live(draw, spec = "div") {
  const node = h(spec);
  let shown;
  node.show = (...data) => {
    const next = JSON.stringify(data);
    if (next === shown) return;
    shown = next;
    const identity = (element) => element.getAttribute("href") ?? element.textContent;
    const focused = node.contains(document.activeElement) && identity(document.activeElement);
    fill(node, draw(...data));
    if (focused) [...node.querySelectorAll("a, button")].find((element) => identity(element) === focused)?.focus();
  };
  return node;
}

export const route = (parts, values) => `#/${parts.map(encodeURIComponent).join("/")}${query(values)}`;

/** Keep the view's state in the address, so that it can be shared. */
export const remember = (values) => history.replaceState(null, "", (location.hash.split("?")[0] || "#/") + query(values));

export const refreshNow = () => dispatchEvent(new Event("stale"));

/** Runs an action with its control disabled, and shows what came of it. */
async function attempt(control, outcome, action) {
  control.disabled = true;
  fill(outcome).className = "outcome";
  try {
    const message = await action();
    if (typeof message === "string") fill(outcome, message);
    refreshNow();
  } catch (error) {
    fill(outcome, error.message).className = "outcome problem";
  } finally {
    control.disabled = false;
  }
}

export function button(label, action, { kind = "plain", confirm: question } = {}) {
  const outcome = h("span.outcome", { role: "status" });
  // The second half of a double click may land on a button that has been drawn anew, and undo the first.
  const onclick = (event) => event.detail < 2 && (!question || confirm(question)) && attempt(control, outcome, action);
  const control = h(`button.${kind}`, { type: "button", onclick }, label);
  return h("span.action", control, outcome);
}

export function form(label, action, ...fields) {
  const outcome = h("span.outcome", { role: "status" });
  const control = h("button.primary", label);
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(control, outcome, () => action(Object.fromEntries(new FormData(event.target))));
  };
  return h("form", { onsubmit }, h("div.fields", fields), h("div.action", control, outcome));
}

export const field = (label, input, hint) => h("label.field", h("span", label), input, hint && h("small", hint));

export const check = (label, attributes) => h("label.check", h("input", { type: "checkbox", ...attributes }), label);

/** Options are [value, text] pairs, or plain values. */
export function select(attributes, options, chosen) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h("select", attributes, pairs.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
}

export const card = (title, ...content) => h("section.card", title && h("h2", title), content);

export const heading = (title, subtitle, ...extras) =>
  h("div.heading", h("div", h("h1", title), subtitle && h("p.muted", subtitle)), h("div.row", extras));

/** On a phone each row becomes a block, and each cell is named by its column. */
export function table(columns, rows, empty) {
  if (!rows.length) return h("p.muted", empty);
  const line = (cells) => h("tr", cells.map((cell, index) => h("td", { "data-column": columns[index] }, cell)));
  return h("table", h("thead", h("tr", columns.map((name) => h("th", { scope: "col" }, name)))), h("tbody", rows.map(line)));
}

export const facts = (pairs) => h("dl.facts", pairs.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", value))));
