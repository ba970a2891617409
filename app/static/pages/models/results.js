// What a comparison, a selection or a division found.

import { session } from "../../api.js";
import { signed } from "../../charts/colours.js";
import { number, percent, plural, time } from "../../format.js";
import { cancel, failure } from "../../parts/training.js";
import { h, muted } from "../../ui/dom.js";
import { actions, table } from "../../ui/table.js";
import { badge, capital } from "../../words.js";
import { settingsText } from "./recipe-fields.js";
import { serveButton } from "./serve.js";

const FULL_DIFFERENCE = 0.3;

function matrix({ matrix: rows, positives }) {
  const types = Object.keys(rows);
  const cell = (trained, tested) =>
    h(
      "td",
      { style: { background: signed(0.55 * Math.tanh((rows[trained][tested] - rows[trained][trained]) / FULL_DIFFERENCE)) } },
      `${positives[tested].includes(trained) ? "✓ " : ""}${number(100 * rows[trained][tested], 1)}`,
    );
  const header = h("tr", h("th", "Trained on ↓, tried on →"), types.map((type) => h("th", { scope: "col" }, type)));
  return [
    h("div.scroll", h("table.matrix", header, types.map((trained) => h("tr", h("th", { scope: "row" }, trained), types.map((tested) => cell(trained, tested)))))),
    muted("✓ The model does better here than on its own type, so the two types learn together."),
  ];
}

function entries({ kind, entries: rows }, recipes, serving) {
  const serves = (row) => serving.some((version) => version.machine_type === row.machine_type && version.number === row.version);
  const tied = rows.every((row) => row.figure === rows[0].figure);
  const line = (row) => [
    [h("b", kind === "division" && `${row.machine_type}: `, `Version ${row.version} `), h("span.badges", serves(row) && badge("serving"), kind !== "division" && row.chosen && !tied && badge("best")), row.was_serving && h("small", "was serving at the time")],
    [row.recipe, h("small", settingsText(row, recipes))],
    number(row.figure == null ? null : 100 * row.figure, 1),
    percent(row.false_alarms),
    percent(row.recall),
    actions(session.may("admin") && kind !== "comparison" && !serves(row) && serveButton("Promote", row.model_id, row.version, row.machine_type)),
  ];
  const [{ healthy_clips: healthy, faulty_clips: faulty }] = rows;
  return [
    table(["Version", "Recipe", "Score out of 100", "Healthy flagged", "Faulty flagged", ""], rows.map(line)),
    kind !== "division" && faulty > 0 && muted(`Measured on ${plural(healthy, "healthy clip")} and ${plural(faulty, "faulty clip")}. A score of 50 is chance.`, tied && " These clips do not tell the versions apart."),
  ];
}

/** `serving` lists the versions that serve now. */
export function study(shown, recipes, serving) {
  const done = shown.trainings.filter((training) => training.finished_at).length;
  return h(
    "div.study",
    h(
      "div.row.spread",
      h("h3", `${capital(shown.kind)} of ${time(shown.created_at)} `, badge(shown.state)),
      !shown.finished_at && h("span.row", h("span.muted", `${done} of ${plural(shown.trainings.length, "training")} done`), cancel(`/admin/studies/${shown.id}`)),
    ),
    failure(shown),
    shown.result?.matrix && matrix(shown.result),
    shown.entries.length > 0 && entries(shown, recipes, serving),
    shown.result && shown.optimistic && shown.kind !== "comparison" && muted("These figures flatter: the clips that made the choice are the ones that measure it."),
  );
}
