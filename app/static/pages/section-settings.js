// The lower part of a section's page: what its model knows, and what can be set.

import { get, send, session } from "../api.js";
import { button, card, check, facts, field, form, h, live, route, select } from "../dom.js";
import { hertz, number, percent, plural, time } from "../format.js";

const optional = (text) => (text === "" ? null : Number(text));
const localInput = (when) => when && new Date(Date.parse(when) - new Date(when).getTimezoneOffset() * 60_000).toISOString().slice(0, 16);

function clipLinks(title, digests) {
  return digests.length > 0 && h("p", `${title}: `, digests.slice(0, 30).map((digest, index) => [h("a", { href: route(["clip", digest]) }, index + 1), " "]));
}

export function fitCard() {
  return live((fit, type, modelId, channel) => {
    if (!fit) return [h("h2", "Model"), h("p.muted", "This section has no model yet. Add normal clips, then train.")];
    const domains = Object.entries(fit.domains).map(([name, { clips, false_alarms: share, false_alarms_interval: range }]) => [
      `Domain ${name}`,
      [plural(clips, "normal clip"), range && h("small.muted", `\n${percent(share)} false alarms when held out (${range.map(percent).join(" to ")})`)],
    ]);
    return [
      h("h2", "Model"),
      facts([
        ["Serving", h("a", { href: route(["models", type]) }, `Model ${modelId}`)],
        ["Listens to", fit.band.map(hertz).join(" to ")],
        ["Threshold", `${number(fit.threshold)}${fit.provisional ? " (provisional)" : ""}`],
        ...domains,
        fit.faults && ["Labelled faults", `${percent(fit.faults.recall)} of ${fit.faults.scores.length} found, AUC ${percent(fit.faults.auc)}`],
      ]),
      fit.channel !== channel && h("p.note", "The new channel is not in use until a refit has succeeded. The Models page says how that went."),
      fit.notes.map((note) => h("p.note", note)),
      clipLinks("Suspect clips", fit.suspects),
      clipLinks("Badly recorded clips", Object.keys(fit.left_out)),
    ];
  }, "section.card");
}

export function settingsCards(path) {
  const save = async (changes) => (await send("PATCH", path, changes)) && "Saved.";

  const sensitivity = live((previews, rate) => {
    if (!previews.length) return h("p.muted", "This can be set once the section has a model.");
    const preview = h("p.readout", { role: "status" });
    const describe = (chosen, fresh = previews) => {
      const { threshold, flagged, scores } = [...fresh, ...previews].find((row) => row.false_alarm_rate === chosen);
      const effect = `At ${time(new Date())}, ${flagged.toLocaleString()} of the last ${plural(scores, "score")} would be flagged.`;
      preview.textContent = `The threshold would be ${number(threshold)}. ${effect}`;
    };
    describe(rate);
    const options = previews.map((row) => [row.false_alarm_rate, `${percent(row.false_alarm_rate)} of healthy clips`]);
    const onchange = async ({ target }) => {
      const fresh = await get(`${path}/thresholds`);
      describe(Number(target.value), fresh);
    };
    const menu = select({ name: "rate", onchange }, options, rate);
    const hint = `It is set to ${percent(rate)}. A flagged clip is not an alarm: that takes many of them.`;
    return form("Set the rate", ({ rate }) => save({ false_alarm_rate: Number(rate) }), field("False-alarm rate", menu, hint), preview);
  });

  const input = (name, more) => h("input", { name, type: "number", min: 0, step: "any", ...more });
  const edited = new Set(); // only these are sent, or saving would undo what others have set meanwhile
  async function saveEdits(values) {
    const settings = {
      min_alarm_minutes: Number(values.min_alarm_minutes),
      silent_after_minutes: optional(values.silent_after_minutes),
      channel: optional(values.channel),
      notify_on_stop: "notify_on_stop" in values,
      muted_until: values.muted_until ? new Date(values.muted_until).toISOString() : null,
    };
    const message = await save(Object.fromEntries([...edited].map((name) => [name, settings[name]])));
    edited.clear();
    return message;
  }
  const monitoring = form(
    "Save",
    saveEdits,
    field("Minutes of evidence before an alarm", input("min_alarm_minutes", { required: true })),
    field("Minutes without a clip before silent", input("silent_after_minutes", { placeholder: "Automatic" })),
    field("Channel", input("channel", { min: 1, step: 1, placeholder: "First live one" })),
    field("Mute notifications until", input("muted_until", { type: "datetime-local", min: null })),
    check("Notify on an unexpected stop", { name: "notify_on_stop" }),
  );
  monitoring.addEventListener("input", ({ target }) => edited.add(target.name));

  function follow(current) {
    const shown = { ...current, muted_until: localInput(current.muted_until) };
    for (const input of monitoring.querySelectorAll("input:not(:focus)")) {
      if (!edited.has(input.name)) input[input.type === "checkbox" ? "checked" : "value"] = shown[input.name] ?? "";
    }
  }

  const question = "The normal clips so far will stop counting, and the section will learn anew. Its history stays.";
  const baseline = (body) => async () => (await send("POST", `${path}/baseline`, body)) && "A new baseline has begun.";
  async function remove() {
    await send("DELETE", path);
    location.hash = "#/";
  }
  const repair = [
    h("p.muted", "A repaired machine sounds different. Start a new baseline, so that its new sound is the normal one."),
    h(
      "div.row",
      button("Learn it over 7 days", baseline({ self_learning: true }), { confirm: question }),
      button("I will upload clips", baseline({}), { confirm: question }),
      session.may("admin") && button("Delete section", remove, { kind: "danger", confirm: "Delete this section with all its clips, scores and alarms?" }),
    ),
  ];

  let previewed;
  return {
    sensitivity: card("Sensitivity", sensitivity),
    node: h("div.columns", card("Monitoring", monitoring), h("div", card("After a repair", repair))),
    async refresh(current) {
      follow(current);
      if (previewed === current.model_id) return;
      sensitivity.show(await get(`${path}/thresholds`), current.false_alarm_rate);
      previewed = current.model_id;
    },
  };
}
