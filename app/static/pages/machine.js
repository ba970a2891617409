// A machine: its name, type, area and criticality, and its sections.

import { all, get, machinePath, send, session } from "../api.js";
import { age, plural } from "../format.js";
import { allIntended, nameInput } from "../parts/names.js";
import { plantSpeed } from "../parts/plant-speed.js";
import { ask } from "../ui/dialog.js";
import { card, h, heading, live, moveTo, muted, route } from "../ui/dom.js";
import { button, field, select, settingsForm } from "../ui/form.js";
import { table } from "../ui/table.js";
import { capital, stateBadges } from "../words.js";
import { recordFailure } from "../work/report.js";

export async function machine(_, name) {
  const path = machinePath(name);
  let [current, machines, sections] = await Promise.all([get(path), all("/machines"), []]);
  const column = (key) => machines.map((row) => row[key]);

  async function save(edits) {
    const others = column("name").filter((other) => other !== current.name);
    const changes = await allIntended(edits, { name: ["machine", others, false], type: ["type", column("type")], area: ["area", column("area")] });
    if (!changes) return null;
    const question = `${current.name} keeps its clips, history and alarms, and goes on being watched. From now on it learns together with the machines of type “${changes.type}”.`;
    if (changes.type && changes.type !== current.type && !(await ask("Change the type", question))) return null;
    const saved = await send("PATCH", path, changes);
    if (saved.name === name) return "Saved.";
    moveTo(["machine", saved.name]);
    return "Renamed. Recorders that send to the old name go on working.";
  }

  async function remove() {
    await send("DELETE", path);
    moveTo(["fleet"]);
    return `${current.name} is deleted.`;
  }

  const head = live(({ name, type, area }) => heading(name, [type, area].filter(Boolean).join(" · "), recordFailure(column("name"), name)));
  const fromPlant = plantSpeed(name);
  const list = live((rows) =>
    table(["Section", "State", "Last clip"], rows.map((row) => [h("a", { href: route(["section", row.machine, row.name]) }, row.name), stateBadges(row), row.age]), "Nothing listens to this machine yet."),
  );
  const details = settingsForm(
    save,
    field("Name", nameInput("name"), "Its history stays with it."),
    field("Type", nameInput("type", {}, column("type")), "Machines of one type share what they learn."),
    field("Area", nameInput("area", { required: false }, column("area")), "Such as a hall or a line. The fleet is grouped by it."),
    field("Criticality", select({ name: "criticality" }, ["low", "medium", "high"].map((level) => [level, capital(level)])), "Among faults of one severity, the more critical machine is listed first."),
  );
  const deletion = button("Delete machine", remove, {
    kind: "danger",
    confirm: () => `${current.name} is deleted for good${sections.length ? `, with its ${plural(sections.length, "section")} and all their clips, scores and alarms` : ""}.`,
  });
  const operator = session.may("operator");
  return {
    title: name,
    node: h(
      "div.narrow",
      head,
      card("Sections", list, operator && h("p", h("a.button", { href: route(["setup"], { machine: name }) }, "Add a section"))),
      fromPlant.node,
      operator && card("Details", details),
      session.may("admin") && card("Delete", muted("To correct a name or a type, change it above: that keeps the history."), deletion),
    ),
    async refresh() {
      [current, sections] = await Promise.all([get(path), all(`${path}/sections`), fromPlant.refresh()]);
      head.show(current);
      details.show(current);
      list.show(sections.map((row) => ({ ...row, age: age(row.latest?.recorded_at) })));
    },
  };
}
