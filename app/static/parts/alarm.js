// An alarm, wherever it is shown.

import { send, session } from "../api.js";
import { duration, iso, number, time } from "../format.js";
import { facts, h, route } from "../ui/dom.js";
import { button } from "../ui/form.js";
import { badge, plain, VERDICTS } from "../words.js";

const LEAD = 3_600_000; // ms of history shown around an alarm, at least

export const alarmState = (alarm) => (alarm.resolved_at ? "resolved" : alarm.ended_at ? "ended" : "alarm");

export const alarmBadges = (alarm) => h("span.badges", badge(alarmState(alarm)), alarm.severity && badge(alarm.severity));

export const alarmSummary = (alarm) => plain(alarm.summary) || (alarm.peak > 0 && `Highest score ${number(alarm.peak)}.`);

/** The history around an alarm. While it sounds there is no end. */
export function alarmSpan(alarm) {
  const [first, last] = [alarm.evidence_since, alarm.ended_at ?? alarm.raised_at].map(Date.parse);
  const margin = Math.max(LEAD, (last - first) / 2);
  return { since: iso(first - margin), until: alarm.ended_at && iso(last + margin) };
}

export const acknowledge = (alarm) =>
  !alarm.acknowledged_at && !alarm.resolved_at && session.may("operator") && button("Acknowledge", () => send("POST", `/alarms/${alarm.id}/acknowledge`));

export const hearIt = (alarm) => alarm.peak_score_id && h("a.button", { href: route(["score", alarm.peak_score_id]) }, "Hear it");

export const alarmStory = (alarm) =>
  facts([
    ["First sign", time(alarm.evidence_since)],
    ["Raised", time(alarm.raised_at)],
    alarm.ended_at && ["Ended", `${time(alarm.ended_at)}, after ${duration((Date.parse(alarm.ended_at) - Date.parse(alarm.raised_at)) / 1000)}`],
    alarm.acknowledged_at && ["Acknowledged", `${time(alarm.acknowledged_at)} by ${alarm.acknowledged_by}`],
    alarm.resolved_at && ["Resolved", `${time(alarm.resolved_at)} by ${alarm.resolved_by}: ${VERDICTS[alarm.verdict ?? ""]}`],
    alarm.cause && ["Cause", alarm.cause],
    alarm.assignee && ["Assignee", alarm.assignee],
    alarm.work_order && ["Work order", alarm.work_order],
    alarm.note && ["Latest note", alarm.note],
  ]);
