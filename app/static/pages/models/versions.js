// A type's versions. Each training makes one, and its refits are folded under it.

import { download, latest, send, session } from "../../api.js";
import { percent, plural, time } from "../../format.js";
import { failure, skipNotes, trainingName, trainingProgress } from "../../parts/training.js";
import { card, h, live, muted, note, refreshNow, route } from "../../ui/dom.js";
import { button, field, form, select } from "../../ui/form.js";
import { actions, growing, table } from "../../ui/table.js";
import { badge } from "../../words.js";
import { recipeFields, settingsText } from "./recipe-fields.js";
import { study } from "./results.js";
import { serveButton } from "./serve.js";
import { lossCurve } from "./trainings.js";

const COLUMNS = ["Version", "Recipe", "Made", "Learned from", "Healthy flagged", "Faulty flagged", ""];
const AT_CHANCE = "Its network finds synthetic faults no better than chance. It replaces a better version only if it is promoted.";
const REFITS = 10; // shown at first

const save = (modelId) => button("Download", () => download(`/models/${modelId}/bundle`));

function trainForm(type, recipes) {
  const recipe = recipeFields(recipes);
  const submit = async ({ serve }) => (await send("POST", "/admin/trainings", { machine_type: type, serve: serve === "yes", ...recipe.read() })) && "The training has been started.";
  return form("Train", submit, recipe.node, field("When it is ready", select({ name: "serve" }, [["yes", "Serve it"], ["no", "Keep it, to compare first"]])));
}

export function versions(type, recipes) {
  const which = { machine_type: type };
  const admin = session.may("admin");
  const unfolded = new Map(); // how many refits to show, by version
  function unfold(version, count) {
    unfolded.set(version.id, count);
    refreshNow();
  }

  function versionLines(version, serving) {
    const { number, model_id: modelId, refits, folded } = version;
    const open = folded.length > 0;
    const compare = async () => (await send("POST", "/admin/comparisons", { model_id: modelId })) && "The comparison has been started.";
    const own = [
      [h("b", `Version ${number} `), version.serving && badge("serving"), refits > 0 && h("small", h("button.link", { "aria-expanded": String(open), onclick: () => unfold(version, open ? 0 : REFITS) }, `${open ? "▾" : "▸"} ${plural(refits, "refit")}`))],
      [version.recipe, h("small", settingsText(version, recipes)), version.at_chance && note(AT_CHANCE, "warn")],
      time(version.created_at),
      [plural(version.clips, "clip"), h("small", plural(version.sections, "section"))],
      percent(version.false_alarms),
      percent(version.recall),
      actions(admin && !version.serving && [serving && button("Compare", compare), serveButton(number < serving?.number ? "Roll back" : "Promote", modelId, number, type)], save(modelId)),
    ];
    const more = open && folded.length < refits && h("button.link", { onclick: () => unfold(version, 2 * folded.length) }, "Earlier refits");
    const refit = (model) => [["Refit ", model.serving && badge("serving")], null, time(model.created_at), null, null, null, !model.pruned && actions(save(model.id))];
    return [own, ...[...folded.map(refit), ...(more ? [COLUMNS.map((_, index) => !index && more)] : [])].map((cells) => ({ cells, kind: "folded" }))];
  }

  async function load(limit) {
    const rows = await latest("/versions", limit, which);
    const folded = (row) => (unfolded.get(row.id) ? latest("/models", Math.min(row.refits, unfolded.get(row.id)), { version: row.id }) : []);
    return Promise.all(rows.map(async (row) => ({ ...row, folded: await folded(row) })));
  }

  const list = growing(load, (rows, serving) => [
    table(COLUMNS, rows.flatMap((row) => versionLines(row, serving)), "This type has not been trained yet."),
    skipNotes(serving?.skipped),
  ]);

  // The last training and the last refit each speak for themselves, so that neither hides the other's failure.
  const activity = live((active, failed) =>
    active.length + failed.length > 0 &&
    card(
      null,
      active.map((training) => [trainingProgress(training), lossCurve(training.losses)]),
      failed.map((training) => [h("p", badge("failed"), ` ${trainingName(training)} of ${time(training.finished_at)} · `, h("a", { href: route(["models", type, "trainings"]) }, "All trainings")), failure(training)]),
    ),
  );
  const comparison = live((last, serving) => last && card("Latest comparison", study(last, recipes, serving)));
  const refit = () => send("POST", "/admin/refits", which);
  const refitCard = card("Refit", muted("A refit takes up new and changed clips in seconds, and stays the same version. It happens by itself when a label is changed."), button("Refit to today's clips", refit));

  return {
    node: h("div", activity, card(null, list.node), comparison, admin && h("div.columns", card("Train a new version", trainForm(type, recipes)), h("div", refitCard))),
    async refresh() {
      const [trained, refitted, studied, [serving]] = await Promise.all([
        ...["train", "refit"].map((kind) => latest("/admin/trainings", 10, { ...which, kind })),
        latest("/admin/studies", 20),
        latest("/versions", 1, { ...which, serving: true }),
      ]);
      await list.refresh(serving);
      const lastEnded = (rows) => rows.find((row) => row.finished_at && !row.study_id);
      activity.show([...trained, ...refitted].filter((row) => !row.finished_at).reverse(), [trained, refitted].map(lastEnded).filter((row) => row?.state === "failed"));
      comparison.show(studied.find((row) => row.kind === "comparison" && row.machine_types.includes(type)), serving ? [serving] : []);
      refitCard.hidden = !serving;
    },
  };
}
