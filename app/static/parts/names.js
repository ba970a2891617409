// Naming machines, types, areas, sections and operating conditions.

import { choose } from "../ui/dialog.js";
import { suggested } from "../ui/form.js";

/** Checked here too, since a machine would stay if only its section were refused. */
const RULE = { pattern: String.raw`(?!\s*\.{0,2}\s*$)[^\t]+`, title: "A name that is not blank" };

export const nameInput = (name, attributes, known) => suggested({ name, required: true, ...RULE, ...attributes }, known);

/** What is left of a name without its case, accents, punctuation and leading zeros. */
const normalised = (name) => name.normalize("NFKD").toLowerCase().replace(/(?<!\d)0+(?=\d)/g, "").replace(/[^\p{L}\p{N}]/gu, "") || name;

/**
 * The name to go on with, after a question if it is nearly a known one; null for Cancel.
 * Where the known one cannot be used instead, as in renaming, `usable` is false.
 */
async function intended(noun, name, known, usable = true) {
  const twin = !known.includes(name) && known.find((other) => other && normalised(other) === normalised(name));
  if (!twin) return name;
  const choices = [usable && [twin, `Use “${twin}”`, "primary"], [name, `Keep “${name}” apart`]].filter(Boolean);
  return choose(`Did you mean “${twin}”?`, `The ${noun} “${twin}” is here already, and “${name}” would be a separate one.`, choices);
}

/** `intended` for a form's values. `known` gives [noun, names, usable?] by field. */
export async function allIntended(values, known) {
  const settled = { ...values };
  for (const [field, [noun, names, usable]] of Object.entries(known)) {
    if (values[field] && (settled[field] = await intended(noun, values[field], names, usable)) === null) return null;
  }
  return settled;
}
