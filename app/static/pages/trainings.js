// Trainings and studies as they run.

import { send, session } from "../api.js";
import { signed } from "../charts/colours.js";
import { button, h, table } from "../dom.js";
import { badge, duration, number, percent, time } from "../format.js";

const FULL_DIFFERENCE = 0.3;

const cancel = (path) => session.may("admin") && button("Cancel", () => send("POST", `${path}/cancel`));

export function trainingProgress(training) {
  const left = training.seconds_left != null && ` · about ${duration(training.seconds_left)} left`;
  return h(
    "div.progress",
    h("div.row.spread", h("span", badge(training.state), ` ${training.kind === "refit" ? "Refit" : training.recipe}: ${training.stage}`, left), cancel(`/admin/trainings/${training.id}`)),
    h("progress", { max: 1, value: training.progress, "aria-label": "Training" }),
  );
}

export function lossCurve(losses) {
  if (losses.length < 2) return null;
  const [steps, values] = [0, 1].map((column) => losses.map((pair) => pair[column]));
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const across = (step) => (300 * (step - steps[0])) / (steps.at(-1) - steps[0]);
  const d = losses.map(([step, loss], index) => `${index ? "L" : "M"}${across(step)} ${58 - (56 * (loss - low)) / (high - low || 1)}`).join("");
  return h(
    "figure.loss",
    h("svg", { viewBox: "0 0 300 60", preserveAspectRatio: "none", "aria-hidden": "true" }, h("path.line", { d })),
    h("figcaption.muted", `Loss, from ${number(values[0])} to ${number(values.at(-1))}`),
  );
}

function matrix({ matrix: rows, positives }) {
  const types = Object.keys(rows);
  const cell = (trained, tested) =>
    h(
      "td",
      { style: { background: signed(0.55 * Math.tanh((rows[trained][tested] - rows[trained][trained]) / FULL_DIFFERENCE)) } },
      `${positives[tested].includes(trained) ? "✓ " : ""}${number(100 * rows[trained][tested], 1)}`,
    );
  return [
    h(
      "div.scroll",
      h(
        "table.matrix",
        h("tr", h("th", "Trained on ↓, tested on →"), types.map((type) => h("th", { scope: "col" }, type))),
        types.map((trained) => h("tr", h("th", { scope: "row" }, trained), types.map((tested) => cell(trained, tested)))),
      ),
    ),
    h("p.muted", "✓ The model does better here than on its own type, so its type joins this one's positive examples."),
  ];
}

function ranking({ trainings, kind, result }) {
  const name = (training, index) => (kind === "comparison" ? ["Serving model", "Candidate"][index] : `${training.recipe} ${JSON.stringify(training.settings)}`);
  const rows = result.figures.map((figure, index) => [`${name(trainings[index], index)} (model ${trainings[index].model_id})`, percent(figure), index === result.chosen && badge("best")]);
  return table(["Model", "Score on labelled clips", ""], rows);
}

export function study(shown) {
  const done = shown.trainings.filter((training) => training.finished_at).length;
  return h(
    "div.study",
    h(
      "div.row.spread",
      h("h3", `${shown.kind[0].toUpperCase()}${shown.kind.slice(1)} of ${time(shown.created_at)} `, badge(shown.state)),
      !shown.finished_at && [h("span.muted", `${done} of ${shown.trainings.length} trainings done`), cancel(`/admin/studies/${shown.id}`)],
    ),
    shown.error && h("p.note.problem", shown.error),
    shown.result && (shown.result.matrix ? matrix(shown.result) : ranking(shown)),
    shown.result && shown.optimistic && shown.kind !== "comparison" && h("p.muted", "Optimistic: every labelled clip took part in the choice."),
  );
}
