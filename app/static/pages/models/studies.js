// Several trainings, and a choice between them that labelled clips make.

import { all, latest, send, session } from "../../api.js";
import { card, h, muted } from "../../ui/dom.js";
import { checks, field, form, select } from "../../ui/form.js";
import { growing } from "../../ui/table.js";
import { badge } from "../../words.js";
import { recipeFields, settingsFields } from "./recipe-fields.js";
import { study } from "./results.js";

const DIVIDED = "outlier-exposure";
const BASES = [["accuracy", "How well sections are told apart (needs no faulty clips)"], ["source", "Faults found in the usual operating condition"], ["target", "Faults found in the other operating conditions"]];

const choosers = (sections) =>
  checks("Sections whose labelled clips choose", "validation_sections", sections.map((row) => [`${row.machine}/${row.name}`, `${row.machine} / ${row.name}`]), [], "With none ticked, all choose, and none is left to give a fair figure.");

/** Nothing serves until somebody promotes it. */
const start = async (path, { validation_sections: sections = [], ...body }) =>
  (await send("POST", path, { ...body, validation_sections: sections, optimistic: !sections.length, serve: false })) && "The study has been started.";

function selectionForm(type, recipes, sections) {
  const candidates = [];
  const list = h("div.fields");
  function add() {
    candidates.push(recipeFields(recipes, { label: `Candidate ${candidates.length + 1}`, first: recipes[candidates.length % recipes.length] }));
    list.append(candidates.at(-1).node);
    fewer.hidden = candidates.length <= 2;
  }
  function drop() {
    candidates.pop().node.remove();
    fewer.hidden = candidates.length <= 2;
  }
  const fewer = h("button", { type: "button", onclick: drop }, "One fewer");
  add();
  add();
  const submit = (values) => start("/admin/selections", { ...values, machine_type: type, candidates: candidates.map((candidate) => candidate.read()) });
  return form("Start the selection", submit, list, h("div.row", h("button", { type: "button", onclick: add }, "Another candidate"), fewer), choosers(sections));
}

function divisionForm(recipes, sections) {
  const settings = settingsFields(recipes.find((row) => row.name === DIVIDED));
  const types = [...Map.groupBy(sections, (row) => row.machine_type)].filter(([, members]) => members.length > 1).map(([type]) => type);
  if (types.length < 2) return muted("It takes two machine types with two sections each.");
  const faults = Object.assign(choosers(sections), { hidden: true });
  return form(
    "Start the division",
    (values) => start("/admin/divisions", { ...values, ...(faults.hidden && { validation_sections: [] }), settings: settings.read() }),
    checks("Machine types", "machine_types", types, types),
    field("Judge by", select({ name: "basis", onchange: ({ target }) => (faults.hidden = target.value === "accuracy") }, BASES)),
    faults,
    settings.node,
  );
}

export async function studies(type, recipes) {
  const sections = await all("/sections");
  const load = async (limit) => (await latest("/admin/studies", 1000)).filter((row) => row.machine_types.includes(type)).slice(0, limit);
  function draw(rows, serving) {
    const own = serving.find((version) => version.machine_type === type);
    return [
      h("p", own ? [badge("serving"), ` Version ${own.number} (${own.recipe})`] : "No version serves yet."),
      rows.length ? rows.map((row) => study(row, recipes, serving)) : muted("Comparisons, selections and divisions show here."),
    ];
  }
  const list = growing(load, draw, 5);
  const forms = session.may("admin") && [
    card("Selection", muted("Trains each candidate, and measures it on clips labelled faulty. You choose which one serves."), selectionForm(type, recipes, sections.filter((row) => row.machine_type === type))),
    card("Division", muted(`Trains ${DIVIDED} for each machine type, finds which types help each other, and trains again with those. You choose which results serve.`), divisionForm(recipes, sections)),
  ];
  return { node: h("div", card(null, list.node), h("div.columns", forms)), refresh: async () => list.refresh(await all("/versions", { serving: true })) };
}
