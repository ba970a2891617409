import { all } from "../api.js";
import { sparkline } from "../charts/sparkline.js";
import { card, h, heading, live, remember, select, table } from "../dom.js";
import { age, badge, number, plural, sectionLink } from "../format.js";

const STATES = ["alarm", "sensor fault", "silent", "warning", "off", "learning", "healthy"]; // worst first
const NEEDS_ATTENTION = STATES.slice(0, 4);

const worstFirst = (a, b) =>
  STATES.indexOf(a.state) - STATES.indexOf(b.state) ||
  a.machine.localeCompare(b.machine, undefined, { numeric: true }) ||
  a.name.localeCompare(b.name, undefined, { numeric: true });

export function fleet(filters) {
  let sections = [];

  function filter(change) {
    remember(Object.assign(filters, change));
    draw();
  }

  const summary = live((count, total) => [h("h1", count ? `${plural(count, "section")} ${count === 1 ? "needs" : "need"} attention` : "Nothing needs attention"), h("p.muted", `${plural(total, "section")} in all`)]);
  const tiles = live(
    (counts, chosen) =>
      counts.map(([state, count]) =>
        h(`button.tile${count ? "" : ".none"}`, { "aria-pressed": String(state === chosen), onclick: () => filter({ state: state === chosen ? null : state }) }, h("b", count), badge(state)),
      ),
    "div.tiles",
  );
  const types = live((names) => select({ "aria-label": "Machine type", onchange: (event) => filter({ type: event.target.value }) }, [["", "All types"], ...names], filters.type));
  const list = live((rows) =>
    table(
      ["Section", "State", "Type", "Latest score", "Last 30 clips", "Last clip"],
      rows.map((row) => [
        sectionLink(row.machine, row.name),
        [badge(row.state), row.muted_until && h("span.muted", " muted")],
        row.machine_type,
        number(row.latest?.score),
        sparkline(row.trend, row.threshold),
        row.age,
      ]),
      "No section matches.",
    ),
  );
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": "Search", value: filters.search, oninput: (event) => filter({ search: event.target.value }) });
  const overview = h("div", h("div.heading", summary), tiles, card(null, h("div.row.filters", search, types), list));
  const welcome = h(
    "div.narrow",
    heading("Welcome to Stethos"),
    card(null, h("p", "Stethos learns how your machines sound when they are healthy, and tells you when one sounds wrong."), h("a.button.primary", { href: "#/setup" }, "Add your first machine")),
  );

  function draw() {
    const words = (filters.search ?? "").toLowerCase().split(/\s+/);
    const matches = (row) =>
      words.every((word) => `${row.machine} ${row.name} ${row.machine_type}`.toLowerCase().includes(word)) &&
      (!filters.state || row.state === filters.state) &&
      (!filters.type || row.machine_type === filters.type);
    [overview.hidden, welcome.hidden] = [!sections.length, Boolean(sections.length)];
    summary.show(sections.filter((row) => NEEDS_ATTENTION.includes(row.state)).length, sections.length);
    tiles.show(STATES.map((state) => [state, sections.filter((row) => row.state === state).length]), filters.state);
    types.show([...new Set(sections.map((row) => row.machine_type))].sort());
    list.show(sections.filter(matches).map((row) => ({ ...row, age: age(row.latest?.recorded_at) })));
  }

  return {
    title: "Fleet",
    node: h("div.fleet", welcome, overview),
    async refresh() {
      sections = (await all("/sections")).sort(worstFirst);
      draw();
    },
  };
}
