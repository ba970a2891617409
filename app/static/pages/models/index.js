import { all, get, send, session } from "../../api.js";
import { card, compose, go, heading, moveTo, muted, route, tabs } from "../../ui/dom.js";
import { button, select } from "../../ui/form.js";
import { studies } from "./studies.js";
import { trainings } from "./trainings.js";
import { versions } from "./versions.js";

const TABS = { trainings: ["Trainings", trainings], studies: ["Studies", studies] };

function unusedType(type) {
  async function remove() {
    await send("DELETE", `/machine-types/${encodeURIComponent(type)}`);
    moveTo([]);
    return `The type “${type}” is deleted.`;
  }
  return card(null, muted("No machine is of this type any more."), button("Delete type", remove, { kind: "danger", confirm: `The type “${type}” is deleted for good, with its versions and trainings.` }));
}

export async function models(view, chosen, tab) {
  const opened = location.hash;
  const [types, machines, recipes] = await Promise.all([all("/machine-types"), all("/machines"), get("/recipes")]);
  if (!types.length) throw new Error("There is no machine yet, so there are no models.");
  if (tab && !Object.hasOwn(TABS, tab)) throw new Error("There is no such page.");
  const names = types.map((row) => row.name);
  const type = chosen ?? (types.find((row) => row.model_id) ?? types[0]).name;
  if (!chosen && location.hash === opened) history.replaceState(null, "", route(["models", type]));
  const menu = select({ "aria-label": "Machine type", onchange: ({ target }) => go(["models", target.value, ...(tab ? [tab] : [])]) }, names, type);
  const links = [["Versions", route(["models", type])], ...Object.entries(TABS).map(([name, [text]]) => [text, route(["models", type, name])])];
  const unused = session.may("admin") && !machines.some((machine) => machine.type === type) && unusedType(type);
  return compose("Models", [heading("Models", "Each machine type has one version that serves.", menu), tabs(links), unused, await (TABS[tab]?.[1] ?? versions)(type, recipes, view)]);
}
