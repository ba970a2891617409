// Giving a section its sound, training, and trying a clip.

import { get, latest, sectionPath } from "../../api.js";
import { arrayCard } from "../../arrays/card.js";
import { baselineDoubt } from "../../diagnosis/baseline.js";
import { plural, sectionLink } from "../../format.js";
import { conditionField, labelFields, withCondition } from "../../parts/clip-edits.js";
import { learningCard } from "../../parts/learning.js";
import { card, h, heading, live, muted, route } from "../../ui/dom.js";
import { field, numeric, values } from "../../ui/form.js";
import { dropZone } from "../../ui/upload.js";
import { routeCard, sensorCard } from "../../vibration/card.js";
import { LABELS } from "../../words.js";
import { recorderStep } from "./recorder.js";
import { describable, judge, learnFrom } from "./steps.js";
import { trainStep } from "./train.js";

export const numbered = (count, title, ...content) => card([h("span.step", count), title], content);

const speed = () => field("Shaft speed, rpm", numeric("rpm", { placeholder: "Optional" }));

const leftOut = (fit) => (fit ? new Set([...fit.suspects, ...Object.keys(fit.left_out)]).size : 0);

export async function setUpSection(machine, name) {
  const path = sectionPath(machine, name);
  let section = await get(path);
  const type = section.machine_type;
  const isMicrophone = section.sensor.kind === "microphone";
  const sending = (step) => (isMicrophone ? step : describable(step));

  const choices = h("div.fields.pair", labelFields(machine, { label: "normal" }, Object.entries(LABELS)), conditionField(section.conditions), speed());
  const usedNow = []; // conditions that the server has yet to list
  async function learner() {
    const facts = await withCondition(values(choices), [...section.conditions, ...usedNow]);
    if (facts) usedNow.push(facts.domain);
    return facts && sending(learnFrom(path, Object.fromEntries(Object.entries(facts).filter(([key, value]) => value != null && (key !== "cause" || facts.label === "anomaly")))));
  }
  const circumstances = h("div.fields", speed());

  const count = live((clips, unused) =>
    muted(
      `${plural(clips - unused, "healthy clip")} so far${unused ? `, and ${unused} more that the model leaves out` : ""}. Twenty or more, from different days, give a firm threshold; one long recording is a start. `,
      clips > 0 && h("a", { href: route(["section", machine, name, "clips"]) }, "Hear and mend them"),
    ),
  );
  const doubt = baselineDoubt(path);
  const learning = live((progress) => progress && learningCard(path, progress));
  const [training, recorder] = [trainStep(path, section), recorderStep()];
  const sensor = isMicrophone ? (section.sensor.handheld ? null : arrayCard(path)) : sensorCard(path, section);
  sensor?.node.querySelector("h2").prepend(h("span.step", 1)); // describing the sensor ends the first step
  const shortcut = !isMicrophone && muted("Velocities and zones need no model. To see them today, add a route's records at the end of this page.");

  return {
    title: "Set-up",
    node: h(
      "div.narrow",
      heading("Set-up", [sectionLink(machine, name), ` · ${type}`], h("a.button", { href: "#/setup" }, "Add another")),
      learning,
      sensor?.node,
      numbered(2, isMicrophone ? "Give it healthy sound" : "Give it healthy records", shortcut, choices, dropZone("Recordings to learn from", learner), count, doubt.node),
      numbered(3, "Train", training.node),
      numbered(4, "Try a clip", muted("These are judged, and raise no alarm. Nothing is learned from them."), circumstances, dropZone("Recordings to judge", () => sending(judge(path, values(circumstances))))),
      numbered(5, "Connect a recorder", recorder.node),
      !isMicrophone && routeCard(path, section),
    ),
    async refresh() {
      let kind, last;
      [section, kind, [last]] = await Promise.all([get(path), get(`/machine-types/${encodeURIComponent(type)}`), latest("/admin/trainings", 1, { machine_type: type })]);
      count.show(section.counts.normal, Math.min(section.counts.normal, leftOut(section.fit)));
      doubt.show(section);
      learning.show(section.learning);
      training.show(section, kind, last);
      recorder.show(section);
      await sensor?.refresh(section);
    },
    close: sensor?.close,
  };
}
