import { all, get, latest, send, session } from "../api.js";
import { button, card, facts, field, form, h, heading, live, route, select, table } from "../dom.js";
import { badge, differences, number, sectionLink, time } from "../format.js";

const MARGIN = 3_600_000; // ms of history shown around an alarm
const VERDICTS = { "": "Not sure", fault: "Real fault", normal: "This was normal" };

const state = (alarm) => (alarm.resolved_at ? "resolved" : alarm.ended_at ? "ended" : "alarm");

export const alarmSummary = (alarm) =>
  h("span", badge(state(alarm)), ` Raised ${time(alarm.raised_at)}, highest score ${number(alarm.peak)}. `, alarm.acknowledged_at ? `Acknowledged by ${alarm.acknowledged_by}.` : "Nobody has acknowledged it.");

const acknowledge = (alarm) =>
  !alarm.acknowledged_at && !alarm.resolved_at && session.may("operator") && button("Acknowledge", () => send("POST", `/alarms/${alarm.id}/acknowledge`));

const evidenceLink = (alarm) => alarm.peak_score_id && h("a.button", { href: route(["score", alarm.peak_score_id]) }, "Hear it");

export function alarms(_, id) {
  if (id) return oneAlarm(encodeURIComponent(id));
  const open = live((rows) =>
    table(
      ["Section", "State", "Raised", "Highest score", "Acknowledged", ""],
      rows.map((alarm) => [
        sectionLink(alarm.machine, alarm.section),
        badge(state(alarm)),
        time(alarm.raised_at),
        number(alarm.peak),
        alarm.acknowledged_by ?? (acknowledge(alarm) || "No"),
        h("div.row", evidenceLink(alarm), h("a.button.primary", { href: route(["alarms", alarm.id]) }, "Review")),
      ]),
      "No alarm is open.",
    ),
  );
  const resolved = live((rows) =>
    table(
      ["Section", "Raised", "Verdict", "Cause", "Resolved by"],
      rows.map((alarm) => [
        sectionLink(alarm.machine, alarm.section),
        h("a", { href: route(["alarms", alarm.id]) }, time(alarm.raised_at)),
        VERDICTS[alarm.verdict ?? ""],
        alarm.cause,
        alarm.resolved_by,
      ]),
      "None yet.",
    ),
  );
  return {
    title: "Alarms",
    node: h("div", heading("Alarms", "An alarm rests on many flagged clips, never on one."), card("Open", open), card("Resolved", resolved)),
    async refresh() {
      const [waiting, done] = await Promise.all([all("/alarms", { resolved: false }), latest("/alarms", 100, { resolved: true })]);
      open.show(waiting.reverse());
      resolved.show(done);
    },
  };
}

function oneAlarm(id) {
  const head = live((alarm) => {
    const around = { since: new Date(Date.parse(alarm.evidence_since) - MARGIN).toISOString(), until: new Date(Date.parse(alarm.ended_at ?? alarm.raised_at) + MARGIN).toISOString() };
    return heading([`Alarm ${alarm.id} `, badge(state(alarm))], sectionLink(alarm.machine, alarm.section, around), evidenceLink(alarm), acknowledge(alarm));
  });
  const story = live((alarm) =>
    facts([
      ["First sign", time(alarm.evidence_since)],
      ["Raised", time(alarm.raised_at)],
      alarm.ended_at && ["Ended", time(alarm.ended_at)],
      alarm.acknowledged_at && ["Acknowledged", `${time(alarm.acknowledged_at)} by ${alarm.acknowledged_by}`],
      alarm.resolved_at && ["Resolved", `${time(alarm.resolved_at)} by ${alarm.resolved_by}: ${VERDICTS[alarm.verdict ?? ""]}`],
      alarm.cause && ["Cause", alarm.cause],
      alarm.note && ["Note", alarm.note],
    ]),
  );
  const resolve = ({ verdict, cause, note }) => send("POST", `/alarms/${id}/resolve`, { verdict: verdict || null, cause: cause || null, note: note || null });
  const decision = live((resolved) =>
    resolved
      ? [h("p.muted", "Reopening takes back the labels that the resolution gave."), button("Reopen", () => send("POST", `/alarms/${id}/reopen`))]
      : form(
          "Resolve",
          resolve,
          field("What was it?", select({ name: "verdict" }, Object.entries(VERDICTS)), "“This was normal” teaches the model this sound. Either can be undone."),
          field("Cause", h("input", { name: "cause", maxlength: 2000 })),
          field("Note", h("textarea", { name: "note", rows: 2, maxlength: 2000 })),
        ),
  );
  const evidence = live((scores) =>
    table(
      ["Recorded", "Score", "What differs"],
      scores.map((score) => [h("a", { href: route(["score", score.id]) }, time(score.recorded_at)), number(score.score), differences(score.explanation)[0]]),
      "Its scores have been deleted.",
    ),
  );
  return {
    title: `Alarm ${id}`,
    node: h("div", head, h("div.columns", card("What happened", story), session.may("operator") && card("Resolution", decision)), card("Latest flagged clips", evidence)),
    async refresh() {
      const [alarm, scores] = await Promise.all([get(`/alarms/${id}`), latest(`/alarms/${id}/scores`, 15)]);
      head.show(alarm);
      story.show(alarm);
      decision.show(Boolean(alarm.resolved_at));
      evidence.show(scores);
    },
  };
}
