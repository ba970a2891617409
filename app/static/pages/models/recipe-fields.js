// A recipe and its settings, drawn from their JSON Schemas. A setting left empty takes the default that it shows.

import { rounded } from "../../format.js";
import { fill, h } from "../../ui/dom.js";
import { field, select } from "../../ui/form.js";
import { capital, plain } from "../../words.js";

const shown = (value) => (value == null || value.length === 0 ? "none" : typeof value === "boolean" ? (value ? "yes" : "no") : [value].flat().map(rounded).join(", "));

const kindOf = (schema) => schema.anyOf?.find((option) => option.type !== "null") ?? schema;

/** A recipe's own text, which uses its paper's words, for the screen. */
const prose = (text) => text && plain(text.replace(/`(.*?)`/g, "“$1”").replace(/\bsource(-domain)?\b/gi, "usual-condition").replace(/\btarget(-domain)?\b/gi, "other-condition"));

const title = (name, schema) => capital(prose(schema?.title ?? name.replaceAll("_", " ")));

const usual = (schema, preset) => schema?.defaults?.[preset] ?? schema?.default;

/** The settings of a model or a training that are not its recipe's defaults. */
export function settingsText({ recipe, settings }, recipes) {
  const schemas = recipes.find((row) => row.name === recipe)?.settings ?? {};
  const changed = Object.entries(settings).filter(([name, value]) => shown(value) !== shown(usual(schemas[name], settings.preset)));
  return changed.map(([name, value]) => `${title(name, schemas[name])}: ${typeof value === "string" ? `“${value}”` : shown(value)}`).join("; ");
}

function about(schema) {
  const options = kindOf(schema).items?.enum;
  return [prose(schema.description), options && `Any of ${options.map((option) => `“${option}”`).join(", ")}, with commas between`].filter(Boolean).join(". ");
}

function input(schema) {
  const { type, enum: options, items, minimum, maximum, exclusiveMinimum, exclusiveMaximum } = kindOf(schema);
  const choices = options ?? (type === "boolean" && [true, false]);
  if (choices) {
    const node = select({}, [["", ""], ...choices.map((value, index) => [index, shown(value).replaceAll("_", " ")])]);
    return { node, read: () => choices[node.value], hint: (text) => (node.options[0].text = text.replaceAll("_", " ")) };
  }
  const numeric = (kind) => kind === "integer" || kind === "number";
  const limits = { min: minimum ?? exclusiveMinimum, max: maximum ?? exclusiveMaximum };
  const node = h("input", numeric(type) ? { type: "number", step: type === "integer" ? 1 : "any", ...limits } : { autocomplete: "off" });
  node.addEventListener("input", () => node.setCustomValidity([exclusiveMinimum, exclusiveMaximum].includes(node.valueAsNumber) ? `It cannot be exactly ${node.value}.` : ""));
  function read() {
    if (type !== "array") return numeric(type) ? Number(node.value) : node.value.trim();
    return node.value.split(",").map((part) => part.trim()).filter(Boolean).map((part) => (numeric(items?.type) ? Number(part) : part));
  }
  return { node, read, hint: (text) => (node.placeholder = text) };
}

export function settingsFields(recipe) {
  const inputs = Object.entries(recipe.settings).map(([name, schema]) => ({ name, schema, ...input(schema) }));
  const read = () => Object.fromEntries(inputs.filter(({ node }) => node.value.trim()).map(({ name, read }) => [name, read()]));
  function showDefaults() {
    for (const { schema, hint } of inputs) hint(`Default: ${shown(usual(schema, read().preset))}`);
  }
  showDefaults();
  for (const { name, node } of inputs) node.dataset.field = name;
  const fields = inputs.map(({ name, schema, node }) => field(title(name, schema), node, about(schema)));
  return { node: h("details", { onchange: showDefaults }, h("summary", "Settings"), h("div.fields.pair", fields)), read };
}

export function recipeFields(recipes, { label = "Recipe", first = recipes.find((row) => row.default) } = {}) {
  const [summary, place] = [h("small"), h("div")];
  let settings;
  function show(recipe) {
    settings = settingsFields(recipe);
    fill(summary, prose(recipe.description.split("\n\n")[0]));
    fill(place, settings.node);
  }
  const menu = select({ onchange: ({ target }) => show(recipes.find((row) => row.name === target.value)) }, recipes.map((row) => [row.name, row.default ? `${row.name} (recommended)` : row.name]), first.name);
  show(first);
  return { node: h("div.fields", field(label, [menu, summary]), place), read: () => ({ recipe: menu.value, settings: settings.read() }) };
}
