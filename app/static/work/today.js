// The first page: one row for each machine that needs a person.

import { get, session } from "../api.js";
import { age, distinct, plural, time } from "../format.js";
import { card, h, heading, live, muted, remember, route } from "../ui/dom.js";
import { select } from "../ui/form.js";
import { actions, table } from "../ui/table.js";
import { badge, capital, plain } from "../words.js";

const COLUMNS = ["Machine", "State", "What is wrong", "Since", "Who has it", ""];
const TRENDS = { rising: "↗ Getting worse", steady: "→ Steady", falling: "↘ Easing" };
const OTHERS = 3; // named in a row

const address = (machine, task) => route(task.alarm_id ? ["alarms", task.alarm_id] : task.section ? ["section", machine, task.section] : ["machine", machine]);

function others({ machine, others: tasks }) {
  const links = tasks.slice(0, OTHERS).map((task, index) => [index > 0 && ", ", h("a", { href: address(machine, task) }, task.section ? `${task.section} (${task.state})` : task.state)]);
  return tasks.length > 0 && h("small", "Also: ", links, tasks.length > OTHERS && ` and ${tasks.length - OTHERS} more`);
}

function owner(item) {
  const who = item.assignee ?? item.acknowledged_by;
  return [who ?? h("span.muted", item.alarm_id ? "Nobody" : "–"), item.work_order && h("small", `Work order ${item.work_order}`)];
}

const line = (item) => [
  [h("a", { href: route(["machine", item.machine]) }, h("b", item.machine)), h("small", [item.area, `${capital(item.criticality)} criticality`].filter(Boolean).join(" · "))],
  [h("span.badges", badge(item.state), item.severity && badge(item.severity)), item.state === "alarm" && item.trend && h("small", TRENDS[item.trend])],
  [item.section && h("b", `${item.section}: `), plain(item.summary), item.source && h("small", `Probably hears ${item.source}`), others(item)],
  h("span", { title: item.since && time(item.since) }, item.age),
  owner(item),
  actions(h("a.button", { href: address(item.machine, item) }, item.alarm_id ? "Review" : "Open")),
];

export const welcome = () =>
  h(
    "div.narrow",
    heading("Welcome to Stethos"),
    card(
      null,
      h("p", "Stethos learns how your machines sound when they are healthy, and tells you when one sounds wrong."),
      session.may("operator")
        ? h("div.row", h("a.button.primary", { href: "#/setup" }, "Add your first machine"), session.may("admin") && h("a.button", { href: "#/assets" }, "Bring in an asset list"))
        : muted("Nothing is watched yet. An operator or an admin can add a machine."),
    ),
  );

export function today(filters) {
  let work = { items: [] };

  function choose({ target }) {
    remember(Object.assign(filters, { area: target.value }));
    draw();
  }

  const title = live((count, { machines, sections, learning }) => [
    h("h1", count ? `${plural(count, "machine")} ${count === 1 ? "needs" : "need"} attention` : "Nothing needs attention"),
    muted(h("a", { href: "#/fleet" }, `${plural(machines, "machine")} with ${plural(sections, "section")} in all`), learning > 0 && `. ${plural(learning, "section")} ${learning === 1 ? "is" : "are"} still learning.`),
  ]);
  const areas = live((names) => names.length > 0 && select({ "aria-label": "Area", onchange: choose }, [["", "All areas"], ...names], filters.area));
  const list = live((items) => items.length > 0 && card(null, table(COLUMNS, items.map(line))));
  const [overview, empty] = [h("div", h("div.heading", title, areas), list), welcome()];

  function draw() {
    const { items, ...counts } = work;
    const shown = items.filter((item) => !filters.area || item.area === filters.area);
    [overview.hidden, empty.hidden] = [!counts.machines, Boolean(counts.machines)];
    title.show(shown.length, counts);
    areas.show(distinct([filters.area, ...items.map((item) => item.area)]));
    list.show(shown.map((item) => ({ ...item, age: item.since ? age(item.since) : "–" })));
  }

  return {
    title: "Today",
    node: h("div.today", empty, overview),
    async refresh() {
      work = await get("/worklist");
      draw();
    },
  };
}
