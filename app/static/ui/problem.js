// How every failure reaches the screen.

import { plain } from "../words.js";
import { toast } from "./dialog.js";
import { fill, h } from "./dom.js";

export const explain = (error) => (error.problem ? plain(error.message) || "That was refused. Check what you entered, and try again." : error.message);

const REWORDED = [
  [/^(Input|String|List|Value) should/, "This should"],
  [/less than or equal to/, "at most"],
  [/greater than or equal to/, "at least"],
  [/^Field required/, "This is needed"],
  [/\.?$/, "."],
];

export function clearProblems(outcome, form) {
  fill(outcome);
  form?.querySelectorAll(".field .problem").forEach((message) => message.remove());
  form?.querySelectorAll("[aria-invalid]").forEach((input) => (input.ariaInvalid = null));
}

/** A wrong value is marked at its own field, under the field's own label. Anything else goes to `outcome`. */
export function showProblem(error, outcome, form) {
  const wrong = (error.problem?.errors ?? []).map(({ field, message }) => ({
    input: [...(form?.elements ?? [])].find((input) => input.name && `.${field}`.endsWith(`.${input.name}`) && input.closest(".field")),
    text: REWORDED.reduce((text, [from, to]) => text.replace(from, to), plain(message) || "This cannot be used"),
  }));
  for (const { input, text } of wrong.filter(({ input }) => input)) {
    input.ariaInvalid = "true";
    input.closest(".field").append(h("small.problem", text));
    input.closest("details")?.setAttribute("open", "");
  }
  wrong.find(({ input }) => input)?.input.focus();
  const text = wrong.length ? wrong.flatMap(({ input, text }) => (input ? [] : text)).join(" ") || "Check the marked field." : explain(error);
  if (outcome.isConnected) fill(outcome, text);
  else toast(text, "bad");
}
