// The asset list: its export, and bringing one in after a look at what it would change.

import { download, send } from "../api.js";
import { plural } from "../format.js";
import { card, fill, go, h, heading, muted, note } from "../ui/dom.js";
import { button } from "../ui/form.js";
import { explain } from "../ui/problem.js";
import { table } from "../ui/table.js";
import { capital } from "../words.js";

/** Headings and cells are shown as the file spells them. */
const spelt = (text) => text.split(/(\w+_\w+)/).map((part, index) => (index % 2 ? h("code", part) : part));

const changeTable = (changes) => table(["Row", "Change", "Machine", "Section", "What"], changes.map((change) => [change.row, capital(change.action), change.machine, change.section, spelt(change.text)]));

const badRows = (rows) => [note(`Nothing was changed. Correct ${plural(rows.length, "row")}, and choose the file again.`, "bad"), h("div.long", table(["Row", "What is wrong"], rows.map(({ row, message }) => [row, spelt(message)])))];

export function assets() {
  const result = h("div", { role: "status" });
  let chosen = null;

  async function preview(file) {
    fill(result, muted(`Reading “${(chosen = file).name}”…`));
    let shown;
    try {
      const content = new Blob([await file.arrayBuffer()]); // what was previewed is applied, even if the file is saved again
      const { summary, changes, warnings } = await send("POST", "/admin/assets", content, { preview: true });
      async function apply() {
        const outcome = await send("POST", "/admin/assets", content);
        go(["fleet"]);
        return outcome.summary;
      }
      shown = [h("p.row.spread", h("b", summary), changes.length > 0 && button("Apply", apply, { kind: "primary" })), warnings.map((text) => note(spelt(text), "warn")), changes.length > 0 && h("div.long", changeTable(changes))];
    } catch (error) {
      shown = error.problem?.rows ? badRows(error.problem.rows) : note(explain(error), "bad");
    }
    if (file === chosen) fill(result, shown);
  }

  function onchange({ target }) {
    if (target.files.length) preview(target.files[0]);
    target.value = ""; // so that a corrected file of the same name counts as a change
  }
  function ondrop(event) {
    event.preventDefault();
    if (event.dataTransfer.files.length) preview(event.dataTransfer.files[0]);
  }

  const input = h("input", { type: "file", accept: ".csv,.tsv,.txt,.xlsx", "aria-label": "Asset list", onchange });
  const exporting = (format) => button(`Export ${format.toUpperCase()}`, () => download("/admin/assets", { format }));
  return {
    title: "Asset list",
    node: h(
      "div.assets",
      heading("Asset list", "A row for each section. The export is the template.", exporting("xlsx"), exporting("csv")),
      card(
        null,
        muted("A new machine needs the columns machine, type and section. An empty cell changes nothing, and nothing is ever deleted."),
        h("label.drop", { ondrop, ondragover: (event) => event.preventDefault() }, input, h("b", "Choose an asset list"), h("span.muted", "Drop a CSV or XLSX file here. You see what would change before anything does.")),
        result,
      ),
    ),
  };
}
