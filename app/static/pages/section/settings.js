// What can be set for a section.

import { all, get, machinePath, send, session } from "../../api.js";
import { arrayCard } from "../../arrays/card.js";
import { bearingForm } from "../../diagnosis/bearing.js";
import { number, percent, plural, time } from "../../format.js";
import { allIntended, nameInput } from "../../parts/names.js";
import { sensorMenu, sensorOf, sensorSetting } from "../../parts/sensor.js";
import { card, fill, h, live, moveTo, muted, route } from "../../ui/dom.js";
import { button, check, field, form, numeric, select, settingsForm } from "../../ui/form.js";
import { sensorCard } from "../../vibration/card.js";
import { isMuted } from "../../words.js";
import { baseline } from "./baseline.js";

const HOUR = 3_600_000;
const MUTES = { "1 hour": HOUR, "8 hours": 8 * HOUR, "1 day": 24 * HOUR, "1 week": 168 * HOUR };

function sensitivity(path, save) {
  let shownFor;
  const node = live((previews, rate) => {
    if (!previews.length) return muted("This can be set once the section has a model.");
    const preview = h("p.readout", { role: "status" });
    function describe(chosen, fresh = []) {
      const { threshold, flagged, scores } = [...fresh, ...previews].find((row) => row.false_alarm_rate === chosen);
      fill(preview, `The threshold would be ${number(threshold)}.`, scores > 0 && ` ${flagged.toLocaleString()} of the last ${plural(scores, "score")} would be flagged.`);
    }
    describe(rate);
    const onchange = async ({ target }) => describe(Number(target.value), await get(`${path}/thresholds`).catch(() => []));
    const menu = select({ name: "false_alarm_rate", onchange }, previews.map((row) => [row.false_alarm_rate, `${percent(row.false_alarm_rate)} of healthy clips`]), rate);
    const hint = `It is set to ${percent(rate)}. A flagged clip is not an alarm: that takes sustained evidence.`;
    return form("Set the rate", (values) => save({ false_alarm_rate: Number(values.false_alarm_rate) }), field("False-alarm rate", menu, hint), preview);
  });
  return {
    node: card("Sensitivity", node),
    async refresh({ model_id: model, false_alarm_rate: rate }) {
      if (shownFor === model) return;
      node.show(await get(`${path}/thresholds`), rate);
      shownFor = model;
    },
  };
}

function muting(save) {
  const mute = (span) => () => save({ muted_until: span && new Date(Date.now() + span).toISOString() });
  const state = live((until) =>
    until
      ? h("p.row.spread", h("b", `Nobody is notified until ${time(until)}.`), button("Unmute", mute(null), { kind: "primary" }))
      : h("p.row", "Mute for", Object.entries(MUTES).map(([text, span]) => button(text, mute(span)))),
  );
  const until = settingsForm(save, field("Mute notifications until", h("input", { name: "muted_until", type: "datetime-local" })));
  return {
    node: card("Mute", muted("For planned work. The section is still watched, and the fleet shows that it is muted."), state, until),
    refresh(current) {
      state.show(isMuted(current) && current.muted_until);
      until.show(current);
    },
  };
}

export function settings(path, found) {
  const save = async (changes) => (await send("PATCH", path, changes)) && "Saved.";

  async function describe(edits) {
    const others = (await all(`${machinePath(found.machine)}/sections`)).filter((row) => row.id !== found.id).map((row) => row.name);
    const changes = await allIntended(edits, { name: ["section", others, false] });
    if (!changes) return null;
    const saved = await send("PATCH", path, changes);
    if (saved.name === found.name) return "Saved.";
    moveTo(["section", saved.machine, saved.name, "settings"]);
    return "Renamed. Recorders that send to the old name go on working.";
  }
  const about = settingsForm(
    describe,
    field("Name", nameInput("name"), ["Its history stays with it. The machine's name, type and area are on ", h("a", { href: route(["machine", found.machine]) }, "its own page"), "."]),
    h("div.fields.pair", field("Shaft speed, rpm", numeric("rpm", { placeholder: "Not known" }), "For clips that do not tell their own."), field("Channel", numeric("channel", { min: 1, step: 1, placeholder: "Every live one" }))),
    check("Keep routine audio", { name: "keep_routine_audio" }, "Untick it where people talk. Scores stay, but only labelled clips and alarms can be heard later."),
  );
  async function changeSensor({ kind }) {
    if (kind === sensorOf(await get(path))) return "Nothing has changed.";
    await save({ sensor: sensorSetting(kind) });
    return location.reload(); // its other settings follow from the kind
  }
  const kind = form("Change the sensor", changeSensor, field("Sensor", sensorMenu("kind", sensorOf(found)), "If its healthy clips came from another sensor, start a new baseline too."));
  const alarms = settingsForm(
    save,
    h("div.fields.pair", field("Minutes of evidence before an alarm", numeric("min_alarm_minutes", { required: true })), field("Minutes without a clip before silent", numeric("silent_after_minutes", { placeholder: "Automatic" }))),
    check("Tell of every stop", { name: "notify_on_stop" }, "The first stop in 30 days is told anyway."),
  );

  async function remove() {
    await send("DELETE", path);
    moveTo(["machine", found.machine]);
    return "The section is deleted.";
  }
  const deletion = button("Delete section", remove, { kind: "danger", confirm: `${found.machine} / ${found.name} is deleted for good, with all its clips, scores and alarms.` });
  const parts = [sensitivity(path, save), muting(save), baseline(path), found.sensor.kind === "microphone" ? arrayCard(path) : sensorCard(path, found)];
  const [rate, mute, repair, sensor] = parts.map((part) => part.node);
  return {
    node: h(
      "div.columns",
      h("div", card("This section", about), card("Sensor", kind), sensor, card("Bearing", bearingForm(path, found)), repair),
      h("div", rate, card("Alarms", alarms), mute, session.may("admin") && card("Delete", deletion)),
    ),
    refresh(current) {
      about.show(current);
      alarms.show(current);
      return Promise.all(parts.map((part) => part.refresh(current)));
    },
    close: () => parts.forEach((part) => part.close?.()),
  };
}
