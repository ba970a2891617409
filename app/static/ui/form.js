// Buttons and forms. An action may return a sentence, which is shown when it has worked.

import { localIso, rounded } from "../format.js";
import { ask, cancelButton, dialog, toast } from "./dialog.js";
import { h, refreshNow } from "./dom.js";
import { clearProblems, showProblem, unfold } from "./problem.js";

const REST = 500; // ms for which a control ignores a second press, however quick the server was

// The second half of a double click may land on a button that has been drawn anew, or on a question's answer.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest(".action button, dialog button")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);

async function attempt(control, outcome, action, form) {
  if (control.ariaDisabled) return;
  control.ariaDisabled = "true"; // `disabled` would lose the keyboard's place
  const rested = new Promise((resolve) => setTimeout(resolve, REST));
  clearProblems(outcome, form);
  try {
    const message = await action();
    if (typeof message === "string") toast(message);
    refreshNow();
    await rested;
  } catch (error) {
    showProblem(error, outcome, form);
  } finally {
    control.ariaDisabled = null;
  }
}

/** `confirm` is a question to ask first, or a function that finds one. */
export function button(label, action, { kind = "plain", confirm } = {}) {
  const outcome = h("span.outcome.problem", { role: "alert" });
  async function confirmed() {
    const question = typeof confirm === "function" ? await confirm() : confirm;
    return (!question || (await ask(label, question, kind))) && action();
  }
  const control = h(`button.${kind}`, { type: "button", onclick: () => attempt(control, outcome, confirmed) }, label);
  return h("span.action", control, outcome);
}

function read(input) {
  if (input.type === "checkbox") return input.checked;
  const text = input.value.trim();
  if (!text) return null;
  return input.type === "number" ? Number(text) : input.type === "datetime-local" ? new Date(text).toISOString() : text;
}

/** What the named inputs hold, as the API wants it: numbers, booleans, trimmed text, null for empty, a list for `checks`. */
export function values(container) {
  const found = {};
  for (const input of container.querySelectorAll("[name]")) {
    if ("many" in input.dataset) found[input.name] = [...(found[input.name] ?? []), ...(input.checked ? [input.value] : [])];
    else found[input.name] = read(input);
  }
  return found;
}

function write(input, value) {
  if (input.type === "checkbox") input.checked = Boolean(value);
  else input.value = value && input.type === "datetime-local" ? localIso(Date.parse(value)).slice(0, 16) : (rounded(value) ?? "");
}

/** In place of the browser's check, which stops without a word at a field that it cannot show. A hidden one does not apply. */
function valid(form) {
  const wrong = [...form.elements].find((input) => input.willValidate && !input.validity.valid && !input.closest("[hidden]"));
  if (wrong) unfold(wrong);
  return !wrong || wrong.reportValidity();
}

/** `action` is given the form's values, and the form. */
export function form(label, action, ...fields) {
  const outcome = h("span.outcome.problem", { role: "alert" });
  const control = h("button.primary", label);
  function onsubmit(event) {
    event.preventDefault();
    if (valid(node)) attempt(control, outcome, () => action(values(node), node), node);
  }
  const node = h("form", { onsubmit, novalidate: true }, h("div.fields", fields), h("div.action", control, outcome));
  return node;
}

/** Its `show` follows the server, and it saves only what was edited. Else saving would undo what others have set meanwhile. */
export function settingsForm(save, ...fields) {
  const edited = new Set();
  async function saveEdits(all) {
    if (!edited.size) return "Nothing has changed.";
    const message = await save(Object.fromEntries([...edited].map((name) => [name, all[name]])));
    if (message === null) return null; // a question was answered with Cancel
    const now = values(node);
    for (const name of edited) if (now[name] === all[name]) edited.delete(name); // the rest were typed while it saved
    return typeof message === "string" ? message : "Saved.";
  }
  const node = form("Save", saveEdits, fields);
  node.addEventListener("input", ({ target }) => target.name && edited.add(target.name));
  node.show = (current) => node.querySelectorAll("[name]:not(:focus)").forEach((input) => edited.has(input.name) || write(input, current[input.name]));
  return node;
}

/** A form that opens over the page, and stays until it has worked or is cancelled. Gives what its action gave; null keeps it open. */
export const formDialog = (title, label, action, ...fields) =>
  dialog(title, (answer) => {
    async function submit(entered) {
      const outcome = await action(entered);
      if (outcome !== null) answer(outcome); // null: a question of its own was answered with Cancel
    }
    const node = form(label, submit, fields);
    node.querySelector(":scope > .action > button").after(cancelButton(answer));
    return node;
  });

export const field = (label, input, hint) => h("label.field", h("span", label), input, hint && h("small", hint));

export const numeric = (name, attributes) => h("input", { name, type: "number", min: 0, step: "any", ...attributes, value: rounded(attributes?.value) });

export const check = (label, attributes, hint) => h("label.check", h("input", { type: "checkbox", ...attributes }), h("span", label, hint && h("small", hint)));

const paired = (options) => options.map((option) => (Array.isArray(option) ? option : [option, option]));

/** Options are [value, text] pairs, or plain values. */
export const select = (attributes, options, chosen) =>
  h("select", attributes, paired(options).map(([value, text]) => h("option", { value, selected: value === chosen }, text)));

export const checks = (legend, name, options, chosen = [], hint = null) =>
  h("fieldset", h("legend", legend), h("div.checks", paired(options).map(([value, text]) => check(text, { name, value, "data-many": true, checked: chosen.includes(value) }))), hint && h("small", hint));

let lists = 0;

/** An input that offers known values and takes new ones. Its `offer` replaces them. */
export function suggested(attributes, known = []) {
  const list = h("datalist", { id: `known-${++lists}` });
  const node = h("span.suggested", h("input", { list: list.id, autocomplete: "off", maxlength: 100, ...attributes }), list);
  node.offer = (offered) => list.replaceChildren(...[...new Set(offered)].filter(Boolean).map((value) => h("option", { value })));
  node.offer(known);
  return node;
}
