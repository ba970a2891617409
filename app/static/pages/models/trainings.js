// Every training and refit of a type, with how it ended.

import { latest } from "../../api.js";
import { duration, number, percent, time } from "../../format.js";
import { cancel, failure, skipNotes, trainingName } from "../../parts/training.js";
import { card, h, live, segmented, step } from "../../ui/dom.js";
import { actions, growing, table } from "../../ui/table.js";
import { badge } from "../../words.js";
import { settingsText } from "./recipe-fields.js";

const KINDS = [["", "All"], ["train", "Trainings"], ["refit", "Refits, promotions and roll backs"]];

export function lossCurve(losses) {
  if (losses.length < 2) return null;
  const [steps, values] = [0, 1].map((column) => losses.map((pair) => pair[column]));
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const across = (step) => (300 * (step - steps[0])) / (steps.at(-1) - steps[0]);
  const d = losses.map(([step, loss], index) => `${index ? "L" : "M"}${across(step)} ${58 - (56 * (loss - low)) / (high - low || 1)}`).join("");
  return h(
    "figure.loss",
    h("svg", { viewBox: "0 0 300 60", preserveAspectRatio: "none", "aria-hidden": "true" }, h("path.line", { d })),
    h("figcaption.muted", `Training loss, from ${number(values[0])} to ${number(values.at(-1))}`),
  );
}

function line(training, recipes) {
  const { started_at: started, finished_at: finished } = training;
  return [
    [h("b", trainingName(training)), h("small", [training.study_id && "for a study", training.kind === "train" && settingsText(training, recipes)].filter(Boolean).join(" · "))],
    [badge(training.state), training.state === "running" && ` ${percent(training.progress)}`],
    [time(training.created_at), started && finished && h("small", `took ${duration((Date.parse(finished) - Date.parse(started)) / 1000)}`)],
    [
      training.version && `Version ${training.version}${training.candidate && training.kind === "train" ? ", kept as a candidate" : ""}`,
      failure(training),
      skipNotes(training.skipped),
      lossCurve(training.losses),
      !finished && actions(cancel(`/admin/trainings/${training.id}`)),
    ],
  ];
}

export function trainings(type, recipes, view) {
  const kinds = live((chosen) => segmented(KINDS, chosen, (kind) => step({ kind })), "div.filters");
  const list = growing((limit) => latest("/admin/trainings", limit, { machine_type: type, kind: view.kind }), (rows) => table(["Job", "State", "Started", "Result"], rows.map((row) => line(row, recipes)), "None yet."));
  return {
    node: card(null, kinds, list.node),
    look: (next) => void (view = next),
    refresh() {
      kinds.show(view.kind ?? "");
      return list.refresh();
    },
  };
}
