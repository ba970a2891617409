// Giving a section its sound, training, and trying a clip.

import { get, latest, sectionPath, send, session } from "../../api.js";
import { arrayCard } from "../../arrays/card.js";
import { baselineDoubt } from "../../diagnosis/baseline.js";
import { plural, sectionLink } from "../../format.js";
import { conditionField, labelFields, withCondition } from "../../parts/clip-edits.js";
import { learningCard } from "../../parts/learning.js";
import { failure, skipNote, trainingProgress } from "../../parts/training.js";
import { card, h, heading, live, muted, route } from "../../ui/dom.js";
import { button, field, numeric, values } from "../../ui/form.js";
import { dropZone } from "../../ui/upload.js";
import { badge, LABELS } from "../../words.js";
import { judge, learnFrom } from "./steps.js";

export const numbered = (count, title, ...content) => card([h("span.step", count), title], content);

const speed = () => field("Shaft speed, rpm", numeric("rpm", { placeholder: "Optional" }));

const leftOut = (fit) => (fit ? new Set([...fit.suspects, ...Object.keys(fit.left_out)]).size : 0);

export async function teach(machine, name) {
  const path = sectionPath(machine, name);
  let section = await get(path);
  const type = section.machine_type;

  const choices = h("div.fields.pair", labelFields(machine, { label: "normal" }, Object.entries(LABELS)), conditionField(section.conditions), speed());
  const usedNow = []; // conditions that the server has yet to list
  async function learner() {
    const facts = await withCondition(values(choices), [...section.conditions, ...usedNow]);
    if (facts) usedNow.push(facts.domain);
    return facts && learnFrom(path, Object.fromEntries(Object.entries(facts).filter(([key, value]) => value != null && (key !== "cause" || facts.label === "anomaly"))));
  }
  const circumstances = h("div.fields", speed());

  const count = live((clips, unused) =>
    muted(
      `${plural(clips - unused, "healthy clip")} so far${unused ? `, and ${unused} more that the model leaves out` : ""}. Twenty or more, from different days, give a firm threshold; one long recording is a start. `,
      clips > 0 && h("a", { href: route(["section", machine, name, "clips"]) }, "Hear and mend them"),
    ),
  );
  const doubt = baselineDoubt(path);
  const train = () => send("POST", "/admin/trainings", { machine_type: type });
  const refit = () => send("POST", `${path}/refit`);
  const training = live((clips, typeHasModel, fitted, skipped, last) => {
    if (last && !last.finished_at) return trainingProgress(last);
    const admin = session.may("admin");
    return [
      last && failure(last),
      fitted ? h("p", badge("ready"), " This section has a model.") : skipped && skipNote("Training skipped this section, so it", skipped),
      !clips
        ? muted("Add healthy clips first.")
        : typeHasModel
          ? h("div.row", button("Take up the new clips", refit, { kind: "primary" }), admin && button("Train anew", train))
          : admin
            ? button("Train", train, { kind: "primary" })
            : muted("An admin starts the first training of a type."),
    ];
  });
  const learning = live((progress) => progress && learningCard(path, progress));
  const microphones = section.sensor.kind === "microphone" && arrayCard(path);
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const command = `stethos-gateway listen default --machine ${quoted(machine)} --section ${quoted(name)}`;

  return {
    title: "Set-up",
    node: h(
      "div.narrow",
      heading("Set-up", [sectionLink(machine, name), ` · ${type}`], h("a.button", { href: "#/setup" }, "Add another")),
      learning,
      microphones.node,
      numbered(2, "Give it healthy sound", choices, dropZone("Recordings to learn from", learner), count, doubt.node),
      numbered(3, "Train", training),
      numbered(4, "Try a clip", muted("These are judged, and never learned from."), circumstances, dropZone("Recordings to judge", () => judge(path, values(circumstances)))),
      numbered(
        5,
        "Connect a recorder",
        muted("Make a device key under Settings, then start the gateway on the computer that has the microphone:"),
        h("pre", `export STETHOS_URL=${location.origin} STETHOS_KEY=the-device-key\n${command}`),
      ),
    ),
    async refresh() {
      let kind, last;
      [section, kind, [last]] = await Promise.all([get(path), get(`/machine-types/${encodeURIComponent(type)}`), latest("/admin/trainings", 1, { machine_type: type })]);
      count.show(section.counts.normal, Math.min(section.counts.normal, leftOut(section.fit)));
      doubt.show(section);
      learning.show(section.learning);
      training.show(section.counts.normal > 0, Boolean(kind.model_id), Boolean(section.model_id), section.skipped, last);
      await microphones.refresh?.(section);
    },
    close: microphones.close,
  };
}
