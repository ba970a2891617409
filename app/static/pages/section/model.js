// What a section's model knows.

import { get } from "../../api.js";
import { hertz, number, percent, plural, speed } from "../../format.js";
import { skipNote } from "../../parts/training.js";
import { facts, h, live, muted, note, route } from "../../ui/dom.js";
import { conditionName, plain, USUAL } from "../../words.js";

function condition([name, { clips, false_alarms: share, false_alarms_interval: range }], _, all) {
  const title = all.length === 1 && name === USUAL ? "Learned from" : `Condition: ${conditionName(name)}`;
  return [title, [plural(clips, "healthy clip"), range && h("small.muted", `\n${percent(share)} were flagged when held out; expect ${range.map(percent).join(" to ")}`)]];
}

export function modelCard(path) {
  const node = live(({ fit, machine, name, machine_type: type, version, channel, skipped }, doubted) => {
    if (!fit) return [h("h2", "Model"), skipped ? skipNote("This section", skipped) : muted("This section has no model yet. Give it healthy clips, then train.")];
    return [
      h("h2", "Model"),
      facts([
        ["Serving", h("a", { href: route(["models", type]) }, `Version ${version} of ${type}`)],
        ["Listens to", fit.band.map(hertz).join(" to ")],
        fit.speeds && ["Speeds learned", [...new Set(fit.speeds.map(speed))].join(" to ")],
        fit.machine_to_hall != null && ["Against the hall", `${number(fit.machine_to_hall, 0)} dB`],
        ["Threshold", `${number(fit.threshold)}${fit.provisional ? " (provisional)" : ""}`],
        ...Object.entries(fit.domains).map(condition),
        fit.faults && ["Faulty clips", `It flags ${Math.round(fit.faults.recall * fit.faults.scores.length)} of ${fit.faults.scores.length}`],
      ]),
      doubted && note(["Some of its healthy clips may not be healthy. ", h("a", { href: route(["section", machine, name, "clips"]) }, "Listen and decide")], "warn"),
      fit.sensor.channel !== channel && note("The new channel is not in use until a refit has succeeded. The Models page says how that went.", "warn"),
      fit.notes.map((text) => note(plain(text))),
    ];
  }, "section.card");
  let [doubted, askedFor] = [false, null];
  return {
    node,
    async refresh({ fit, machine, name, machine_type, version, channel, skipped, model_id: model, counts }) {
      const clips = JSON.stringify([model, counts]);
      if (askedFor !== clips) doubted = Boolean((await get(`${path}/labelled-clips`, { order: "outliers", limit: 1 })).items[0]?.outlier);
      askedFor = clips;
      node.show({ fit, machine, name, machine_type, version, channel, skipped }, doubted);
    },
  };
}
