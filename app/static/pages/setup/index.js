// From an empty install to a first score.

import { all, machinePath, send, session } from "../../api.js";
import { byName } from "../../format.js";
import { allIntended, nameInput } from "../../parts/names.js";
import { sensorMenu, sensorSetting } from "../../parts/sensor.js";
import { card, go, h, heading, route } from "../../ui/dom.js";
import { check, field, form, select } from "../../ui/form.js";
import { numbered, setUpSection } from "./section.js";

export async function setup({ machine, section }) {
  if (!session.may("operator")) throw new Error("Only an operator or an admin can add machines and clips.");
  return machine && section ? setUpSection(machine, section) : addMachine(machine);
}

async function addMachine(chosen) {
  const [machines, sections] = await Promise.all([all("/machines"), all("/sections")]);
  const column = (key) => machines.map((row) => row[key]);
  const named = (name) => machines.find((row) => row.name === name);

  async function submit(entered) {
    const first = await allIntended(entered, { machine: ["machine", column("name")] });
    if (!first) return;
    const known = named(first.machine);
    const siblings = sections.filter((row) => row.machine === first.machine).map((row) => row.name);
    const values = await allIntended(first, { section: ["section", siblings], ...(!known && { type: ["type", column("type")], area: ["area", column("area")] }) });
    if (!values) return;
    const { machine: name, type, area, section, sensor, self_learning } = values;
    if (!known) machines.push(await send("POST", "/machines", { name, type, area }));
    if (!siblings.includes(section)) await send("POST", `${machinePath(name)}/sections`, { name: section, sensor: sensorSetting(sensor), self_learning });
    go(["setup"], { machine: name, section });
  }

  // A machine that is here already keeps its type and area, so the form shows those in place of the fields.
  const already = h("p.note.info");
  const description = h(
    "fieldset.fields.pair",
    field("Type", nameInput("type", { placeholder: "pump" }, column("type")), "Machines of one type share what they learn."),
    field("Area", nameInput("area", { placeholder: "Optional", required: false }, column("area")), "Such as a hall or a line."),
  );
  function follow(name) {
    const known = named(name);
    [already.hidden, description.hidden, description.disabled] = [!known, Boolean(known), Boolean(known)];
    if (known) already.replaceChildren(`${name} is here already, as type “${known.type}”, and gets another section. `, h("a", { href: route(["machine", name]) }, "Change its type, or delete it"));
  }
  follow(chosen);

  const existing = sections.map((row) => [route(["setup"], { machine: row.machine, section: row.name }), `${row.machine} / ${row.name}`]).sort((a, b) => byName(a[1], b[1]));
  const open = ({ target }) => target.value && (location.hash = target.value);
  return {
    title: "Set-up",
    node: h(
      "div.narrow",
      heading("Set-up", "Add a machine, give it healthy recordings, train, and try a clip.", session.may("admin") && h("a.button", { href: "#/assets" }, "Add many from a list")),
      numbered(
        1,
        "Add a machine",
        form(
          "Add",
          submit,
          field("Machine", nameInput("machine", { placeholder: "P-101", value: chosen, oninput: ({ target }) => follow(target.value.trim()) }, column("name"))),
          already,
          description,
          field("Section", nameInput("section", { placeholder: "motor end" }), "Where it listens: one for each sensor or array."),
          field("Sensor", sensorMenu("sensor"), "In a hand, loudness is no evidence, and a stop is known only from clips labelled switched off."),
          check("Learn by itself", { name: "self_learning" }, "It takes the first 7 days that its recorder sends as healthy."),
        ),
      ),
      existing.length > 0 && card("Or go on with a section", select({ "aria-label": "Existing section", onchange: open }, [["", "Choose…"], ...existing])),
    ),
  };
}
