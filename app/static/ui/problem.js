// How every failure reaches the screen.

import { capital, plain } from "../words.js";
import { toast } from "./dialog.js";
import { fill, h } from "./dom.js";

const worded = (message) => (plain(message) || "This cannot be used").replace(/\.?$/, ".");

/** The names in a fault's path, without its places in lists. */
const path = (field) => field.split(".").filter((part) => !/^\d*$/.test(part));

/** For a fault whose field is not on the screen. */
const named = ({ field, message }) => [capital(path(field).at(-1)?.replaceAll("_", " ")), worded(message)].filter(Boolean).join(": ");

export function explain(error) {
  if (!error.problem) return error.message;
  return error.problem.errors?.map(named).join(" ") || plain(error.message) || "That was refused. Check what you entered, and try again.";
}

export function unfold(input) {
  for (let fold = input.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
}

export function clearProblems(outcome, form) {
  fill(outcome);
  form?.querySelectorAll("small.problem").forEach((message) => message.remove());
  form?.querySelectorAll("[aria-invalid]").forEach((input) => (input.ariaInvalid = null));
}

const holder = (input) => input.closest(".field, fieldset");

/** An input answers to its name, or to its `data-field`. Where several hold a value under one name, none is blamed. */
function inputOf(field, form) {
  const ending = `.${path(field).join(".")}`;
  const inputs = [...(form?.elements ?? [])].filter((input) => ending.endsWith(`.${input.dataset.field ?? input.name}`) && holder(input) && !input.closest("[hidden]"));
  const likely = inputs.length > 1 ? inputs.filter((input) => input.value) : inputs;
  return new Set(likely.map(holder)).size === 1 ? likely[0] : null;
}

/** A wrong value is marked at its own field, under the field's own label. Anything else goes to `outcome`. */
export function showProblem(error, outcome, form) {
  const wrong = (error.problem?.errors ?? []).map((fault) => ({ ...fault, input: inputOf(fault.field, form) }));
  for (const { input, message } of wrong.filter(({ input }) => input)) {
    if (input.ariaInvalid) continue; // several entries of one list
    input.ariaInvalid = "true";
    holder(input).append(h("small.problem", worded(message)));
    unfold(input);
  }
  wrong.find(({ input }) => input)?.input.focus();
  const text = wrong.length ? wrong.filter(({ input }) => !input).map(named).join(" ") || "Check the marked field." : explain(error);
  if (outcome.isConnected) fill(outcome, text);
  else toast(text, "bad");
}
