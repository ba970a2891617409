// One alarm: what is wrong, how bad it is, and whether it has happened before. It prints on one page.

import { get, latest, sectionPath, session } from "../api.js";
import { age, duration, iso, moment, number, sectionLink, time } from "../format.js";
import { acknowledge, alarmSpan, alarmState, alarmStory, hearIt } from "../parts/alarm.js";
import { sectionHistory } from "../parts/history.js";
import { changeLog } from "../parts/log.js";
import { resolution } from "../parts/resolution.js";
import { thread } from "../parts/thread.js";
import { card, figure, h, heading, live, route } from "../ui/dom.js";
import { table } from "../ui/table.js";
import { velocity } from "../units.js";
import { badge, capital, tone, VERDICTS } from "../words.js";
import { findingList, soundsLike } from "./findings.js";
import { printedHistory, scoreHistory, signOff, velocityHistory } from "./report.js";
import { spectra } from "./spectra.js";

const ADVICE = { low: "Listen on the next round", moderate: "Plan an inspection", high: "Inspect it soon", severe: "Inspect it now" };
const ARROWS = { rising: "↗", steady: "→", falling: "↘" };
const STALE = 30_000; // ms; other alarms and labels change a diagnosis too
const CLIPS = 8;
const PRESENT = 3_600_000; // ms, for which a clip tells how it is now
const UNHEARD = { off: "It has stopped since", unusable: "Its clips are unusable since", silent: "No clip has come since" };

const alarmLink = (alarm, text) => h("a", { href: route(["alarms", alarm.id]) }, text);
const title = (alarm) => `${alarm.machine} / ${alarm.section}`;
const screenOnly = (...content) => h("div.no-print", content);

/** Far enough back to show what healthy looked like, which for a slow fault is many hours. */
function around(alarm) {
  const [span, first] = [alarmSpan(alarm), Date.parse(alarm.evidence_since)];
  return { ...span, since: iso(Math.min(Date.parse(span.since), first - 4 * (Date.parse(alarm.raised_at) - first))) };
}

function strength(alarm, { level, unheard, times_threshold }) {
  const times = level ? level.times_threshold : times_threshold;
  const text = [level?.velocity != null && velocity(level.velocity), times != null && (times > 1 ? `${number(times, 1)} × the threshold` : "within the threshold")];
  const value = capital(text.filter(Boolean).join(", "));
  if (alarm.ended_at || !level) return figure("At its worst", value);
  return unheard || Date.now() - Date.parse(level.at) > PRESENT ? figure(`Last heard ${age(level.at)}`, value, UNHEARD[unheard]) : figure("Now", value);
}

function lead(alarm, diagnosis) {
  const { severity, trend, doubling_hours: hours, together } = diagnosis;
  const named = (other) => alarmLink(other, `${other.machine === alarm.machine ? other.section : title(other)} (alarm ${other.id})`);
  const source = together.find((other) => other.id === diagnosis.source_alarm_id);
  const others = together.filter((other) => other !== source).map((other, index) => [index > 0 && ", ", named(other)]);
  const over = alarm.ended_at || alarm.resolved_at;
  return h(
    `section.card.lead.${over ? "idle" : tone(severity)}`,
    h("p.sentence", diagnosis.summary),
    h(
      "dl.figures",
      figure("Severity", badge(severity), over ? "At its worst" : ADVICE[severity]),
      figure(over ? "Trend at its end" : "Trend", trend ? `${ARROWS[trend]} ${capital(trend)}` : "Too early to tell", hours && `Doubles in ${duration(3600 * hours)}`),
      strength(alarm, diagnosis),
    ),
    soundsLike(diagnosis.sounds_like),
    source && h("p", `This is probably heard from elsewhere ${source.machine === alarm.machine ? "on the machine" : "in the area"}: `, named(source), " is the likely source."),
    others.length > 0 && h("p", "The same sound is also in ", others, ".", !source && " This one is the likely source."),
  );
}

const earlier = (alarms) =>
  card(
    "Earlier faults, and alarms like it",
    table(
      ["Raised", "Section", "Sounded", "It was", "Cause", "Note"],
      alarms.map((alarm) => [alarmLink(alarm, time(alarm.raised_at)), title(alarm), alarm.alike ? "Alike" : "Otherwise", alarm.resolved_at ? VERDICTS[alarm.verdict ?? ""] : "Not resolved", alarm.cause, alarm.note && h("span.clamped", alarm.note)]),
      "This section has had no confirmed fault, and no alarm on this type of machine sounded like it.",
    ),
  );

export async function alarmPage(id) {
  const path = `/alarms/${id}`;
  const first = await get(path);
  const place = sectionPath(first.machine, first.section);
  const history = sectionHistory(first.machine, first.section, around(first), { height: 200 });
  const [work, decision, log] = [thread(id), session.may("operator") && resolution(), changeLog({ alarm: id })];
  const printing = h("button", { type: "button", onclick: () => print() }, "Print report");
  const head = live((alarm) => heading([`Alarm ${alarm.id} `, badge(alarmState(alarm))], sectionLink(alarm.machine, alarm.section, around(alarm)), hearIt(alarm), printing, acknowledge(alarm)));
  const [top, found, plots, before, story] = [lead, findingList, spectra, earlier, alarmStory].map((draw) => live(draw));
  const [paper, foot] = [printedHistory, signOff].map((draw) => live(draw, "div.print-only"));
  const clips = live((scores) => table(["Recorded", "Score"], scores.map((score) => [h("a", { href: route(["score", score.id]) }, moment(score.recorded_at)), score.zone ? [score.score != null && `${number(score.score)}, `, `zone ${score.zone}`] : number(score.score)]), "Its scores have been deleted."));

  let [shown, shownAt, span] = [null, 0, JSON.stringify(around(first))];
  async function explain(alarm) {
    const diagnosis = await get(`${path}/diagnosis`);
    const [section, drawn, scores, buckets] = await Promise.all([get(place), get(`${path}/spectra`), latest(`${path}/scores`, CLIPS), get(`${place}/history`, { ...around(alarm), buckets: 200 })]);
    top.show(alarm, diagnosis);
    found.show(diagnosis, section);
    plots.show(drawn);
    before.show(diagnosis.earlier);
    clips.show(scores);
    const limit = section.zone_boundaries?.[2];
    paper.show(alarm, limit ? velocityHistory(await get(`${place}/history/indicators`, { ...around(alarm), buckets: 200 }), limit) : scoreHistory(buckets));
    foot.show(diagnosis);
  }

  return {
    title: `Alarm ${id}, ${title(first)}`,
    node: h(
      "div.report",
      head,
      top,
      card("History", screenOnly(history.node), paper),
      h("div.columns", card("Findings", found), card("What happened", story)),
      plots,
      before,
      screenOnly(h("div.columns", work.node, h("div", decision?.node, card("Latest flagged clips", clips), card("Who did what", log.node)))),
      foot,
    ),
    async refresh() {
      const alarm = await get(path);
      if (span !== (span = JSON.stringify(around(alarm)))) history.look(around(alarm));
      for (const part of [head, story, decision]) if (part) part.show(alarm);
      const due = JSON.stringify(alarm) !== shown || Date.now() - shownAt > STALE;
      await Promise.all([due && explain(alarm), history.refresh(), work.refresh(alarm), log.refresh()]);
      if (due) [shown, shownAt] = [JSON.stringify(alarm), Date.now()];
    },
    close: history.close,
  };
}
