import { all, get, session } from "../api.js";
import { sparkline } from "../charts/sparkline.js";
import { age, byName, distinct, number, plural, sectionLink, time } from "../format.js";
import { learningProgress } from "../parts/learning.js";
import { card, h, live, muted, remember, route } from "../ui/dom.js";
import { select } from "../ui/form.js";
import { table } from "../ui/table.js";
import { badge, isMuted, plain, stateBadges, STATES } from "../words.js";
import { welcome } from "../work/today.js";

const ORDER = Object.keys(STATES);
const ALWAYS_COUNTED = ["alarm", "sensor fault", "silent", "warning", "healthy"];
const COLUMNS = ["Section", "State", "Type", "Latest score", "Last 30 clips", "Last clip"];
const UNFOLDED = 40; // sections; with more in view, areas and machines begin folded

const holds = (row, state) => row.state === state || row.troubles?.some((trouble) => trouble.state === state);
const isNew = (row) => row.troubles.some((trouble) => trouble.attention && trouble.state !== "known fault");
const worstFirst = (a, b) => a.rank - b.rank || b.attention - a.attention || ORDER.indexOf(a.state) - ORDER.indexOf(b.state) || byName(a.machine, b.machine) || byName(a.name, b.name);

/** A stop that needs a person must not look like one that does not. */
const shownState = (row) => (row.state === "off" && row.troubles[0].attention ? "unexpected stop" : row.state);

function sectionLine(row, kind) {
  const mute = isMuted(row) && h("small", `Nobody is notified until ${time(row.muted_until)}.`);
  const why = row.learning ? learningProgress(row.learning, { brief: true }) : row.reason && h("small", plain(row.reason));
  const badges = stateBadges({ ...row, state: shownState(row), troubles: row.troubles.slice(1) });
  return { kind, cells: [sectionLink(row.machine, row.name), [badges, why, mute], row.machine_type, number(row.latest?.score), sparkline(row.trend, row.threshold), row.age] };
}

/** Areas and machines come in the order of the worklist. Only what is unfolded is drawn. */
function lines(rows, folds, toggle) {
  function group(key, name, members, kind, type, inside) {
    const open = folds[key] ?? rows.length <= UNFOLDED;
    const fold = h("button.fold", { type: "button", "aria-expanded": String(open), onclick: () => toggle(key, !open) }, name);
    const counts = [...Map.groupBy(members, shownState)].map(([state, some]) => h("span", `${some.length} `, badge(state)));
    return [{ kind, cells: [fold, h("span.counts", counts), type, "", "", kind === "machine" && h("a", { href: route(["machine", name]), "aria-label": `Details of ${name}` }, "Details")] }, ...(open ? inside() : [])];
  }
  const machines = (some) =>
    [...Map.groupBy(some, (row) => row.machine)].flatMap(([name, own]) =>
      own.length === 1 ? [sectionLine(own[0], "single")] : group(`machine ${name}`, name, own, "machine", own[0].machine_type, () => own.map((row) => sectionLine(row, "inner"))),
    );
  if (!rows.some((row) => row.area)) return machines(rows);
  const areas = [...Map.groupBy(rows, (row) => row.area ?? "No area")];
  if (areas.length === 1) folds = { [`area ${areas[0][0]}`]: true, ...folds };
  return areas.flatMap(([name, own]) => group(`area ${name}`, name, own, "place", plural(new Set(own.map((row) => row.machine)).size, "machine"), () => machines(own)));
}

const folds = {}; // they outlast a visit to a section

export function fleet(filters) {
  let [sections, machines] = [[], []];

  function filter(change) {
    remember(Object.assign(filters, change));
    draw();
  }

  function toggle(key, open) {
    folds[key] = open;
    draw();
  }

  const summary = live((count, total, known) => [
    h("h1", count ? `${plural(count, "section")} ${count === 1 ? "needs" : "need"} attention` : known ? "Nothing new needs attention" : "Nothing needs attention"),
    muted(`${plural(total, "section")} in all`),
  ]);
  const tile = (state, count, chosen) =>
    h(`button.tile${count ? "" : ".none"}`, { title: STATES[state], "aria-pressed": String(chosen), onclick: () => filter({ state: chosen ? null : state }) }, h("b", count), badge(state));
  const tiles = live((counts, chosen) => counts.map(([state, count]) => (count || state === chosen || ALWAYS_COUNTED.includes(state) ? tile(state, count, state === chosen) : null)), "div.tiles");
  const menu = (name, label, everything) =>
    live((names) => names.length > 0 && select({ "aria-label": label, onchange: ({ target }) => filter({ [name]: target.value }) }, [["", everything], ...names], filters[name]), "span");
  const [areas, types] = [menu("area", "Area", "All areas"), menu("type", "Machine type", "All types")];
  const list = live((rows, open) => table(COLUMNS, lines(rows, open, toggle), "No section matches."));
  const bare = live((names) => names.length > 0 && card("Machines with no section", muted("Nothing listens to these. Open one to add a section, or to delete it."), h("div.row", names.map((name) => h("a.button", { href: route(["machine", name]) }, name)))));
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": "Search", value: filters.search, oninput: ({ target }) => filter({ search: target.value }) });
  const overview = h("div", h("div.heading", summary, session.may("admin") && h("a.button", { href: "#/assets" }, "Asset list")), tiles, card(null, h("div.row.filters", search, areas, types), list));
  const empty = welcome();

  function draw() {
    const words = (filters.search ?? "").toLowerCase().split(/\s+/);
    const inScope = (row) => (!filters.area || row.area === filters.area) && (!filters.type || row.machine_type === filters.type);
    const matches = (row) => words.every((word) => `${row.machine} ${row.name} ${row.machine_type} ${row.area ?? ""}`.toLowerCase().includes(word)) && (!filters.state || holds(row, filters.state));
    [overview.hidden, empty.hidden] = [!sections.length, Boolean(sections.length)];
    summary.show(sections.filter(isNew).length, sections.length, sections.some((row) => holds(row, "known fault")));
    tiles.show(ORDER.map((state) => [state, sections.filter((row) => inScope(row) && holds(row, state)).length]), filters.state);
    areas.show(distinct([filters.area, ...sections.map((row) => row.area)]));
    types.show(distinct([filters.type, ...sections.map((row) => row.machine_type)]));
    list.show(sections.filter((row) => inScope(row) && matches(row)).map((row) => ({ ...row, age: age(row.latest?.recorded_at) })), folds);
    const heard = new Set(sections.map((row) => row.machine));
    bare.show(distinct(machines.map((machine) => !heard.has(machine.name) && machine.name)));
  }

  return {
    title: "Fleet",
    node: h("div.fleet", empty, overview, bare),
    async refresh() {
      const [rows, known, { items }] = await Promise.all([all("/sections"), all("/machines"), get("/worklist")]);
      const ranks = new Map(items.map((item, rank) => [item.machine, rank]));
      [sections, machines] = [rows.map((row) => ({ ...row, rank: ranks.get(row.machine) ?? items.length })).sort(worstFirst), known];
      draw();
    },
  };
}
