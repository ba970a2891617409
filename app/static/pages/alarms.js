import { all, latest } from "../api.js";
import { alarmPage } from "../diagnosis/alarm.js";
import { sectionLink, time } from "../format.js";
import { acknowledge, alarmBadges, alarmSpan, alarmSummary, hearIt } from "../parts/alarm.js";
import { card, h, heading, live, route } from "../ui/dom.js";
import { actions, growing, table } from "../ui/table.js";
import { VERDICTS } from "../words.js";

const grade = (alarm) => ["low", "moderate", "high", "severe"].indexOf(alarm.severity ?? "moderate");
const place = (alarm) => sectionLink(alarm.machine, alarm.section, alarmSpan(alarm));

function openLine(alarm, source) {
  const cells = [
    [place(alarm), source && h("small", `Probably hears ${source.machine === alarm.machine ? "" : `${source.machine} / `}${source.section}`)],
    alarmBadges(alarm),
    alarmSummary(alarm),
    [time(alarm.raised_at), alarm.acknowledged_by && h("small", `Acknowledged by ${alarm.acknowledged_by}`), alarm.assignee && h("small", `Assigned to ${alarm.assignee}`)],
    actions(acknowledge(alarm), hearIt(alarm), h("a.button.primary", { href: route(["alarms", alarm.id]) }, "Review")),
  ];
  return { cells, kind: source && "folded" };
}

/** Those that still sound come first, the most severe at the top. An alarm that probably hears another one's fault goes under it. */
function openLines(rows) {
  const sourceOf = (alarm) => rows.find((other) => other !== alarm && other.id === alarm.source_alarm_id && (other.source_alarm_id ?? other.id) === other.id);
  const sources = rows.filter((alarm) => !sourceOf(alarm)).sort((a, b) => Boolean(a.ended_at) - Boolean(b.ended_at) || grade(b) - grade(a) || Date.parse(b.raised_at) - Date.parse(a.raised_at));
  return sources.flatMap((source) => [openLine(source), ...rows.filter((alarm) => sourceOf(alarm) === source).map((alarm) => openLine(alarm, source))]);
}

export function alarms(_, id) {
  if (id) return alarmPage(encodeURIComponent(id));
  const open = live((rows) => table(["Section", "State", "What it sounds like", "Raised", ""], openLines(rows), "No alarm is open."), "div.alarms");
  const resolved = growing(
    (limit) => latest("/alarms", limit, { resolved: true }),
    (rows) =>
      table(
        ["Section", "Raised", "It was", "Cause", "Resolved by"],
        rows.map((alarm) => [place(alarm), h("a", { href: route(["alarms", alarm.id]) }, time(alarm.raised_at)), VERDICTS[alarm.verdict ?? ""], alarm.cause, alarm.resolved_by]),
        "None yet.",
      ),
  );
  return {
    title: "Alarms",
    node: h("div", heading("Alarms", "An alarm rests on sustained evidence, never on one bang."), card("Open", open), card("Resolved", resolved.node)),
    async refresh() {
      const [waiting] = await Promise.all([all("/alarms", { resolved: false }), resolved.refresh()]);
      open.show(waiting);
    },
  };
}
