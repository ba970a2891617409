// Starting a section's healthy sound anew, and taking that back.

import { send } from "../../api.js";
import { time } from "../../format.js";
import { card, h, live, muted } from "../../ui/dom.js";
import { button, field, formDialog, numeric, select } from "../../ui/form.js";

export function baseline(path) {
  function begin() {
    const days = field("Days to learn for", numeric("learn_days", { value: 7, max: 365, required: true }), "A week hears every shift. You can end it early.");
    const ways = [["itself", "It learns from its recorder"], ["upload", "I will upload healthy clips"]];
    async function start({ way, learn_days, since }) {
      await send("POST", `${path}/baseline`, { since, ...(way === "itself" && { self_learning: true, learn_days }) });
      return "A new baseline has begun.";
    }
    return formDialog(
      "Start a new baseline?",
      "Start",
      start,
      h("p", "The healthy clips so far stop counting, and no alarm is raised until the new sound has been learned. The history stays, and this can be undone."),
      field("How it learns", select({ name: "way", onchange: ({ target }) => (days.hidden = target.value !== "itself") }, ways)),
      days,
      field("When the repair was done", h("input", { name: "since", type: "datetime-local" }), "Leave it empty for now. It learns nothing older by itself."),
    );
  }
  const undo = async () => (await send("POST", `${path}/baseline/undo`)) && "The earlier baseline counts again.";
  const question = "The healthy clips from before it count again, and those learned since do not.";
  const controls = live((since, undoable) => [
    since && muted(`The present baseline began ${time(since)}.`),
    h("div.row", button("Start a new baseline", begin), undoable && button("Undo the new baseline", undo, { confirm: question })),
  ]);
  return {
    node: card("After a repair", muted("A repaired machine sounds different. With a new baseline, its new sound becomes the healthy one."), controls),
    refresh: (current) => controls.show(current.baseline_since, current.can_undo_baseline),
  };
}
