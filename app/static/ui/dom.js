// Elements are built, never parsed from strings, so that names and notes stay text.

import { query } from "../api.js";

const SVG = new Set(["svg", "path", "circle", "text"]);
const LONGEST_PRESS = 10_000; // ms; a release that is never reported must not freeze the page

/** h("a.big", { href }, "text"). A child that is false, null or empty is left out. */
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

// A click is lost if its control is replaced or moved between the press and the release, so drawing waits for the release.
let heldUntil = 0;
addEventListener("pointerdown", ({ target }) => target.closest("a, button, summary, .check") && (heldUntil = performance.now() + LONGEST_PRESS), true);
for (const type of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(type, () => (heldUntil = 0), true);

/** A region that is drawn again only when its data changes, and keeps the keyboard's place when it is. */
export function live(draw, spec = "div") {
  const node = h(spec);
  let shown, later;
  node.show = (...data) => {
    clearTimeout(later);
    if (node.isConnected && performance.now() < heldUntil) return void (later = setTimeout(node.show, 50, ...data));
    const next = JSON.stringify(data);
    if (next === shown) return;
    shown = next;
    const identity = (element) => `${element.closest("tr")?.cells[0].textContent} ${element.getAttribute("href") ?? element.textContent}`;
    const focused = node.contains(document.activeElement) && identity(document.activeElement);
    fill(node, draw(...data));
    if (focused) [...node.querySelectorAll("a, button")].find((element) => identity(element) === focused)?.focus({ preventScroll: true });
  };
  return node;
}

export const route = (parts, values) => `#/${parts.map(encodeURIComponent).join("/")}${query(values)}`;

const here = (values) => (location.hash.split("?")[0] || "#/") + query(values);

/** Keeps the view's state in the address, so that it can be shared. */
export const remember = (values) => history.replaceState(null, "", here(values));

/** Changes the view as a step that Back undoes. The page hears of it through its `look`. */
export const step = (values) => void (location.hash = here(values));

export const go = (parts, values) => void (location.hash = route(parts, values));

/** For a page that has been renamed or deleted: Back must not return to its old address. */
export const moveTo = (parts, values) => location.replace(route(parts, values));

export const refreshNow = () => dispatchEvent(new Event("stale"));

export const card = (title, ...content) => h("section.card", title && h("h2", title), content);

export const heading = (title, subtitle, ...extras) =>
  h("div.heading", h("div", h("h1", title), subtitle && h("p.muted", subtitle)), h("div.row", extras));

export const facts = (pairs) => h("dl.facts", pairs.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", value))));

/** One entry of a `dl` of headline figures. */
export const figure = (name, value, detail) => h("div", h("dt", name), h("dd", value, detail && h("small", detail)));

export const legendKey = (kind, text) => h("span", h(`i.key.${kind}`), text);

/** `tone` is good, warn, bad, fault or info. Without text there is no note. */
export const note = (text, tone = "idle") => text && h(`p.note.${tone}`, text);

export const muted = (...text) => h("p.muted", text);

/** The parts of one page, as [text, address] pairs. */
export const tabs = (links) =>
  h("nav.tabs", { "aria-label": "Parts of this page" }, links.filter(Boolean).map(([text, href]) => h("a", { href, "aria-current": href === here() && "page" }, text)));

/** One of a few choices, as [value, text] pairs. */
export const segmented = (options, chosen, choose) =>
  h("div.segmented", options.map(([value, text]) => h("button", { type: "button", "aria-pressed": String(value === chosen), onclick: () => choose(value) }, text)));

/** A page made of parts, each a node or a { node, refresh?, close? }. */
export function compose(title, parts) {
  const present = parts.filter(Boolean);
  return {
    title,
    node: h("div", present.map((part) => part.node ?? part)),
    refresh: (...data) => Promise.all(present.map((part) => part.node && part.refresh?.(...data))),
    look: present.find((part) => part.look)?.look,
    close: () => present.forEach((part) => part.node && part.close?.()),
  };
}
