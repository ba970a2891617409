// Questions, and word of what has been done.

import { h } from "./dom.js";

const TOAST = 6000; // ms

/** Shows what `draw(answer)` makes, until it answers. Escape, or leaving the page, answers null. */
export function dialog(title, draw) {
  return new Promise((resolve) => {
    function answer(value) {
      resolve(value);
      removeEventListener("hashchange", dismiss);
      node.close();
      node.remove();
    }
    const dismiss = () => answer(null);
    const node = h("dialog", { "aria-label": title, onclose: dismiss }, h("h2", title), draw(answer));
    addEventListener("hashchange", dismiss);
    document.body.appendChild(node).showModal();
  });
}

export const cancelButton = (answer, attributes) => h("button", { type: "button", onclick: () => answer(null), ...attributes }, "Cancel");

/** `choices` are [value, text, kind?]. Cancel has the focus, so that a stray Enter does no harm. */
export const choose = (title, text, choices) =>
  dialog(title, (answer) => [
    h("div.question", text),
    h("div.row", choices.map(([value, label, kind = "plain"]) => h(`button.${kind}`, { type: "button", onclick: () => answer(value) }, label)), cancelButton(answer, { autofocus: true })),
  ]);

export const ask = (label, text, kind = "primary") => choose(`${label}?`, text, [[true, label, kind === "danger" ? "destroy" : "primary"]]);

/** It outlives the control that caused it, which may be drawn anew or be gone. */
export function toast(text, tone = "good") {
  const node = h(`p.toast.${tone}`, text);
  document.querySelector("#toasts").replaceChildren(node);
  setTimeout(() => node.remove(), TOAST);
}
