import { h, live, refreshNow } from "./dom.js";

/**
 * A row is a list of cells, or { cells, kind }.
 * On a phone each row becomes a block, and each cell is named by its column.
 */
export function table(columns, rows, empty) {
  if (!rows.length) return empty && h("p.muted", empty);
  const line = (row) => h(row.kind ? `tr.${row.kind}` : "tr", (row.cells ?? row).map((cell, index) => h("td", { "data-column": columns[index] }, cell)));
  return h("table", h("thead", h("tr", columns.map((name) => h("th", { scope: "col" }, name)))), h("tbody", rows.map(line)));
}

export const actions = (...controls) => h("div.row.actions", controls);

/** A list that shows its first `page` rows and grows on request, so that every row can be reached. `load` takes a limit. */
export function growing(load, draw, page = 15) {
  let limit = page;
  function grow() {
    limit += Math.max(page, limit);
    refreshNow();
  }
  const node = live((rows, more, ...rest) => [draw(rows, ...rest), more && h("p", h("button", { type: "button", onclick: grow }, "Show more"))]);
  return {
    node,
    async refresh(...rest) {
      const shown = limit;
      const rows = await load(shown + 1);
      node.show(rows.slice(0, shown), rows.length > shown, ...rest);
    },
  };
}
