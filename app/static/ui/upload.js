// Files that are dropped or chosen, sent one by one, with a total and a result for each.

import { Unreachable } from "../api.js";
import { plural } from "../format.js";
import { badge } from "../words.js";
import { toast } from "./dialog.js";
import { fill, h } from "./dom.js";
import { button } from "./form.js";
import { explain } from "./problem.js";

const TROUBLES = ["not sent", "refused", "check it", "unusable"]; // listed in full, above the rest
const COUNTED = { anomalous: "flagged", "check it": "to check", learning: "not judged" };

let sending = 0;
addEventListener("beforeunload", (event) => sending && event.preventDefault());

async function filesIn(entry) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const [reader, files] = [entry.createReader(), []];
  for (let batch; (batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) {
    for (const child of batch) files.push(...(await filesIn(child)));
  }
  return files;
}

/**
 * `prepare` reads the page's choices at the drop, and gives the step that sends one file, or null to send nothing.
 * A step gives { state, text, remedies? }, and each remedy is [label, another step].
 */
export function dropZone(label, prepare) {
  const [total, troubles, fine] = [h("div", { role: "status" }), h("ul.results"), h("ul.results.long")];
  const rows = [];
  let queue = Promise.resolve();

  function summarise() {
    const done = rows.filter((row) => row.state);
    const counts = [...Map.groupBy(done, (row) => row.state)].map(([state, some]) => `${some.length} ${COUNTED[state] ?? state}`);
    const unsent = rows.filter((row) => row.state === "not sent");
    const busy = done.length < rows.length;
    fill(
      total,
      h("p.row.spread", h("b", busy ? `${done.length} of ${plural(rows.length, "file")}` : plural(rows.length, "file"), done.length > 0 && `: ${counts.join(", ")}`), !busy && unsent.length > 0 && button(`Send ${unsent.length === 1 ? "it" : `those ${unsent.length}`} again`, () => unsent.forEach((row) => run(row, row.step)), { kind: "primary" })),
      busy && h("progress", { max: rows.length, value: done.length, "aria-label": "Upload" }),
    );
    if (!busy && !total.isConnected) toast(`${label}: ${counts.join(", ")}.`, troubles.children.length ? "warn" : "good");
  }

  function run(row, step) {
    Object.assign(row, { step, state: null }).node.remove();
    sending += 1;
    queue = queue.then(async () => {
      const { state, text, remedies = [] } = await step(row.file).catch((error) => ({ state: error instanceof Unreachable ? "not sent" : "refused", text: explain(error) }));
      row.state = state;
      fill(row.node, h("span", badge(state), " ", h("b", row.file.name), " ", text), remedies.map(([name, remedy]) => button(name, () => run(row, remedy))));
      (TROUBLES.includes(state) ? troubles : fine).prepend(row.node);
      sending -= 1;
      summarise();
    });
  }

  async function take(found) {
    const [step, files] = await Promise.all([prepare(), found]);
    if (!step || !files.length) return;
    for (const file of files) run(rows[rows.push({ file, node: h("li") }) - 1], step);
    summarise();
  }
  function onchange({ target }) {
    take([...target.files]);
    target.value = "";
  }
  function ondrop(event) {
    event.preventDefault();
    const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry());
    take(entries.some((entry) => entry?.isDirectory) ? Promise.all(entries.filter(Boolean).map(filesIn)).then((lists) => lists.flat()) : [...event.dataTransfer.files]);
  }
  const input = h("input", { type: "file", multiple: true, "aria-label": label, onchange });
  const zone = h("label.drop", { ondrop, ondragover: (event) => event.preventDefault() }, input, h("b", label), h("span.muted", "Drop files or a folder here, or click to choose"));
  return [zone, total, troubles, fine];
}
