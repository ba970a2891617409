// The step that trains, and says how far its model can be trusted.

import { send, session } from "../../api.js";
import { plural } from "../../format.js";
import { failure, skipNote, trainingProgress } from "../../parts/training.js";
import { h, live, muted, note, route } from "../../ui/dom.js";
import { button } from "../../ui/form.js";
import { badge, plain } from "../../words.js";

/** Its `show` takes the section, its type and the type's last training. */
export function trainStep(path, { machine, name, machine_type: type }) {
  const train = () => send("POST", "/admin/trainings", { machine_type: type });
  const refit = () => send("POST", `${path}/refit`);
  const review = () => h("a", { href: route(["section", machine, name, "clips"]) }, "Listen and decide");

  const outcome = ({ doubted, cautions }) => [
    h("p", badge(doubted ? "check it" : "ready"), " This section has a model. It takes up new clips by itself."),
    doubted > 0 && note([`${plural(doubted, "healthy clip")} sounded unlike the rest, and will not be learned until somebody confirms ${doubted === 1 ? "it" : "them"}. `, review()], "warn"),
    cautions.map((text) => note(plain(text))),
  ];

  function controls(typeHasModel, upToDate) {
    const admin = session.may("admin");
    if (!typeHasModel) return admin ? button("Train", train, { kind: "primary" }) : muted("An admin starts the first training of a type.");
    return h("div.row", !upToDate && button("Take up the new clips", refit, { kind: "primary" }), admin && button("Train anew", train));
  }

  const shown = live((hasClips, typeHasModel, model, skipped, last) =>
    last && !last.finished_at
      ? trainingProgress(last)
      : [
          last && failure(last),
          model ? outcome(model) : skipped && skipNote("Training skipped this section, so it", skipped),
          hasClips ? controls(typeHasModel, model && last?.state === "succeeded") : muted("Add healthy clips first."),
        ],
  );
  function show({ counts, fit, skipped }, kind, last) {
    const model = fit && { doubted: fit.suspects.length, cautions: fit.provisional ? fit.notes.filter((text) => text.includes("threshold is") && !text.includes("left out")) : [] };
    shown.show(counts.normal > 0, Boolean(kind.model_id), model, skipped, last);
  }
  return { node: shown, show };
}
