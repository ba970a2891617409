// A training as it runs, and what it left undone.

import { send, session } from "../api.js";
import { duration, sentence } from "../format.js";
import { h, note } from "../ui/dom.js";
import { button } from "../ui/form.js";
import { badge, capital, plain } from "../words.js";

export const cancel = (path) => session.may("admin") && button("Cancel", () => send("POST", `${path}/cancel`));

export const trainingName = (training) => `${capital(training.purpose)} (${training.recipe})`;

export const failure = (job) => job.error && note(plain(job.error) || "Its settings cannot be used.", "bad");

/** `cause` follows "it has". */
export const skipNote = (section, cause) => note(sentence(`${section} is not watched: it has ${plain(cause) || "clips that cannot be fitted"}`), "warn");

/** `skipped` has the causes by `machine/section`. */
export const skipNotes = (skipped) => Object.entries(skipped ?? {}).map(([section, cause]) => skipNote(section.replace("/", " / "), cause));

export function trainingProgress(training) {
  const left = training.seconds_left != null && ` · about ${duration(training.seconds_left)} left`;
  const stage = plain(training.stage);
  return h(
    "div.progress",
    h("div.row.spread", h("span", badge(training.state), ` ${trainingName(training)}`, stage && `: ${stage}`, left), cancel(`/admin/trainings/${training.id}`)),
    h("progress", { max: 1, value: training.progress, "aria-label": "Training" }),
  );
}
