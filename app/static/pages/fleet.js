import { all, session } from "../api.js";
import { sparkline } from "../charts/sparkline.js";
import { age, byName, number, plural, sectionLink, time } from "../format.js";
import { learningProgress } from "../parts/learning.js";
import { card, h, heading, live, muted, remember, route } from "../ui/dom.js";
import { select } from "../ui/form.js";
import { table } from "../ui/table.js";
import { badge, plain, stateBadges, STATES } from "../words.js";

const ORDER = Object.keys(STATES);
const NEEDS_ATTENTION = ["alarm", "sensor fault", "silent", "warning"];
const COLUMNS = ["Section", "State", "Type", "Latest score", "Last 30 clips", "Last clip"];

const worstFirst = (a, b) => ORDER.indexOf(a.state) - ORDER.indexOf(b.state) || byName(a.machine, b.machine) || byName(a.name, b.name);
const holds = (row, state) => row.state === state || row.troubles?.some((trouble) => trouble.state === state);
const distinct = (values) => [...new Set(values)].filter(Boolean).sort(byName);

function line(row) {
  const mute = Date.parse(row.muted_until) > Date.now() && h("small", `Nobody is notified until ${time(row.muted_until)}.`);
  const why = row.learning ? learningProgress(row.learning, { brief: true }) : row.reason && h("small", plain(row.reason));
  return [sectionLink(row.machine, row.name), [stateBadges(row), why, mute], row.machine_type, number(row.latest?.score), sparkline(row.trend, row.threshold), row.age];
}

/** Areas come in the order of their worst sections. */
function lines(rows) {
  if (!rows.some((row) => row.area)) return rows.map(line);
  return [...Map.groupBy(rows, (row) => row.area ?? "No area")].flatMap(([area, members]) => [{ heading: area }, ...members.map(line)]);
}

export function fleet(filters) {
  let [sections, machines] = [[], []];

  function filter(change) {
    remember(Object.assign(filters, change));
    draw();
  }

  const summary = live((count, total, known) => [
    h("h1", count ? `${plural(count, "section")} ${count === 1 ? "needs" : "need"} attention` : known ? "Nothing new needs attention" : "Nothing needs attention"),
    muted(`${plural(total, "section")} in all`),
  ]);
  const tile = (state, count, chosen) =>
    h(`button.tile${count ? "" : ".none"}`, { title: STATES[state], "aria-pressed": String(chosen), onclick: () => filter({ state: chosen ? null : state }) }, h("b", count), badge(state));
  const tiles = live((counts, chosen) => counts.map(([state, count]) => (count || state === chosen || [...NEEDS_ATTENTION, "healthy"].includes(state) ? tile(state, count, state === chosen) : null)), "div.tiles");
  const menu = (name, label, everything) =>
    live((names) => names.length > 0 && select({ "aria-label": label, onchange: ({ target }) => filter({ [name]: target.value }) }, [["", everything], ...names], filters[name]), "span");
  const [areas, types] = [menu("area", "Area", "All areas"), menu("type", "Machine type", "All types")];
  const list = live((rows) => table(COLUMNS, lines(rows), "No section matches."));
  const bare = live((names) => names.length > 0 && card("Machines with no section", muted("Nothing listens to these. Open one to add a section, or to delete it."), h("div.row", names.map((name) => h("a.button", { href: route(["machine", name]) }, name)))));
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": "Search", value: filters.search, oninput: ({ target }) => filter({ search: target.value }) });
  const overview = h("div", h("div.heading", summary), tiles, card(null, h("div.row.filters", search, areas, types), list));
  const welcome = h(
    "div.narrow",
    heading("Welcome to Stethos"),
    card(
      null,
      h("p", "Stethos learns how your machines sound when they are healthy, and tells you when one sounds wrong."),
      session.may("operator") ? h("a.button.primary", { href: "#/setup" }, "Add your first machine") : muted("Nothing is watched yet. An operator or an admin can add a machine."),
    ),
  );

  function draw() {
    const words = (filters.search ?? "").toLowerCase().split(/\s+/);
    const inScope = (row) => (!filters.area || row.area === filters.area) && (!filters.type || row.machine_type === filters.type);
    const matches = (row) => words.every((word) => `${row.machine} ${row.name} ${row.machine_type} ${row.area ?? ""}`.toLowerCase().includes(word)) && (!filters.state || holds(row, filters.state));
    [overview.hidden, welcome.hidden] = [!sections.length, Boolean(sections.length)];
    summary.show(sections.filter((row) => NEEDS_ATTENTION.some((state) => holds(row, state))).length, sections.length, sections.some((row) => holds(row, "known fault")));
    tiles.show(ORDER.map((state) => [state, sections.filter((row) => inScope(row) && holds(row, state)).length]), filters.state);
    areas.show(distinct([filters.area, ...sections.map((row) => row.area)]));
    types.show(distinct([filters.type, ...sections.map((row) => row.machine_type)]));
    list.show(sections.filter((row) => inScope(row) && matches(row)).map((row) => ({ ...row, age: age(row.latest?.recorded_at) })));
    const heard = new Set(sections.map((row) => row.machine));
    bare.show(distinct(machines.map((machine) => !heard.has(machine.name) && machine.name)));
  }

  return {
    title: "Fleet",
    node: h("div.fleet", welcome, overview, bare),
    async refresh() {
      [sections, machines] = await Promise.all([all("/sections"), all("/machines")]);
      sections.sort(worstFirst);
      draw();
    },
  };
}
