// Mending a clip, from its own page or from a list. The server refits by itself after each change.

import { all, get, sectionPath, send } from "../api.js";
import { moment, rounded } from "../format.js";
import { h } from "../ui/dom.js";
import { button, field, formDialog, numeric, select } from "../ui/form.js";
import { LABELS, USUAL } from "../words.js";
import { causeInput } from "./causes.js";
import { allIntended, nameInput } from "./names.js";

export const clipName = (clip) => clip.name ?? `Clip of ${moment(clip.recorded_at ?? clip.created_at)}`;

export const changeClip = (clip, changes) => send("PATCH", `/clips/${clip.id}`, changes);

export const conditionField = (known, value) =>
  field("Operating condition", nameInput("domain", { required: false, placeholder: "Usual", value: value === USUAL ? null : value }, known.filter((name) => name !== USUAL)), "Name one that sounds different, such as winter.");

/** A form's values with its operating condition as the API names it; null if a question about it was cancelled. */
export async function withCondition(values, known) {
  const settled = await allIntended(values, { domain: ["operating condition", known] });
  return settled && { ...settled, domain: !settled.domain || settled.domain.toLowerCase() === "usual" ? USUAL : settled.domain };
}

/** Shows the cause only while the label is Faulty. */
export function labelFields(machine, clip, labels) {
  const cause = Object.assign(field("Cause", causeInput(machine, clip.cause), "A later fault that sounds like this one is named after it."), { hidden: clip.label !== "anomaly" });
  const menu = select({ name: "label", onchange: ({ target }) => (cause.hidden = target.value !== "anomaly") }, labels, clip.label ?? "");
  return [field("The machine was", menu), cause];
}

async function edit(clip) {
  const [{ conditions }, sections] = await Promise.all([get(sectionPath(clip.machine, clip.section)), all("/sections")]);
  const place = (machine, section) => `${machine} / ${section}`;
  async function save(entered) {
    const settled = await withCondition(entered, conditions);
    if (!settled) return null;
    const { home, cause, ...facts } = settled;
    const { machine, name: section } = sections.find((row) => place(row.machine, row.name) === home);
    const changes = Object.entries({ ...facts, cause: facts.label === "anomaly" ? cause : null }).filter(([name, value]) => value !== (rounded(clip[name]) ?? null));
    const moved = home !== place(clip.machine, clip.section);
    await changeClip(clip, { ...Object.fromEntries(changes), ...(moved && { machine, section }) });
    return moved ? `Moved to ${home}.` : "Saved.";
  }
  return formDialog(
    clipName(clip),
    "Save",
    save,
    labelFields(clip.machine, clip, [...Object.entries(LABELS), ["", "Not known: learn nothing from it"]]),
    h("div.fields.pair", conditionField(conditions, clip.domain), field("Shaft speed, rpm", numeric("rpm", { value: clip.rpm, placeholder: "As the section" }))),
    field("It belongs to", select({ name: "home" }, sections.map((row) => place(row.machine, row.name)), place(clip.machine, clip.section))),
  );
}

export const editButton = (clip) => button("Edit or move", () => edit(clip));

export function removeButton(clip, after) {
  async function remove() {
    await send("DELETE", `/clips/${clip.id}`);
    after?.();
    return "The clip is removed.";
  }
  return button("Remove", remove, { kind: "danger", confirm: `“${clipName(clip)}” and its audio are deleted for good, and the section stops learning from it.` });
}
