// How a period went. The screen has every row; on paper each list is cut, so that it all fits one page.

import { all, get, send, session } from "../api.js";
import { distinct, duration, iso, localIso, number, percent, plural, sectionLink, time } from "../format.js";
import { card, figure, go, h, heading, live, muted, route, step } from "../ui/dom.js";
import { field, formDialog, select, suggested } from "../ui/form.js";
import { table } from "../ui/table.js";
import { badge, VERDICTS } from "../words.js";

const STALE = 60_000; // ms; a large plant's report is too much work for every poll
const PRINTED = { alarms: 14, failures: 5, sections: 8 };

const span = (seconds) => (seconds == null ? "–" : duration(seconds));
const outcome = (alarm) => (alarm.resolved ? VERDICTS[alarm.verdict ?? ""] : "Still open");
const importance = (alarm) => (alarm.verdict === "fault" ? 0 : alarm.resolved ? 2 : 1);

function cut(columns, rows, most, empty) {
  const more = rows.length > most && h("p.muted.print-only", `And ${(rows.length - most).toLocaleString()} more, which the dashboard lists.`);
  return [h("div.long", table(columns, rows.map((cells, index) => ({ cells, kind: index >= most && "no-print" })), empty)), more];
}

function figures(report) {
  return h(
    "dl.totals",
    figure("Alarms raised", report.raised, `${report.open} still open`),
    figure("Confirmed", report.confirmed, "Real faults"),
    figure("False", report.false, "Normal, or a stop"),
    figure("Missed", report.missed, "Failures with no alarm"),
    figure("To acknowledge", span(report.acknowledge_seconds), "The median"),
    figure("Warning given", span(report.warning_seconds), "The median"),
    figure("Watched", percent(report.watched), plural(report.sections.length, "section")),
  );
}

const alarmLine = (alarm) => [
  h("a", { href: route(["alarms", alarm.id]) }, h("b", alarm.machine), " / ", alarm.section),
  time(alarm.raised_at),
  alarm.severity && badge(alarm.severity),
  [outcome(alarm), alarm.verdict === "fault" && alarm.cause && `: ${alarm.cause}`],
  alarm.work_order,
  span(alarm.acknowledge_seconds),
  span(alarm.warning_seconds),
];

export function scoresBefore(sections) {
  const total = (key) => sections.reduce((sum, section) => sum + section[key], 0);
  const highest = Math.max(...sections.map((section) => section.highest ?? -Infinity));
  return total("scored") ? `${total("flagged").toLocaleString()} of ${total("scored").toLocaleString()} flagged${Number.isFinite(highest) ? `, highest ${number(highest)}` : ""}` : "None: it was not watched";
}

const failureLine = (failure) => [h("a", { href: route(["failure", failure.id]) }, h("b", failure.machine)), time(failure.failed_at), failure.cause, scoresBefore(failure.sections)];

const body = (report) => [
  figures(report),
  card(`Alarms (${report.raised})`, cut(["Section", "Raised", "Severity", "It was", "Work order", "To acknowledge", "Warning"], report.alarms.toSorted((a, b) => importance(a) - importance(b)).map(alarmLine), PRINTED.alarms, "None was raised.")),
  card(`Missed failures (${report.missed})`, cut(["Machine", "Failed", "Cause", "Scores in the 14 days before"], report.failures.map(failureLine), PRINTED.failures, "None was recorded.")),
  card(
    "Time watched",
    muted("The time in which a section’s clips came and were judged, with the least watched first."),
    cut(["Section", "Share", "Time"], report.sections.map((row) => [sectionLink(row.machine, row.section), percent(row.share), row.seconds ? duration(row.seconds) : "None"]), PRINTED.sections, "There is no section."),
  ),
];

export const recordFailure = (machines, machine) => {
  async function record(entered) {
    go(["failure", (await send("POST", "/failures", entered)).id]);
  }
  const open = () =>
    formDialog(
      "Record a missed failure",
      "Record",
      record,
      field("Machine", suggested({ name: "machine", required: true, value: machine }, machines)),
      field("When it failed", h("input", { name: "failed_at", type: "datetime-local", required: true })),
      field("Cause", h("input", { name: "cause", maxlength: 2000 })),
    );
  return session.may("operator") && h("button", { type: "button", onclick: open }, "Record a missed failure");
};

export async function report(values) {
  const machines = await all("/machines");
  let [asked, askedAt] = [null, 0];

  /** A day is the reader's, and the last one counts whole. */
  function day(label, name, later) {
    function onchange({ target }) {
      const start = new Date(`${target.value}T00:00`);
      if (start.getFullYear() >= 1970) step({ ...values, [name]: iso(start.setDate(start.getDate() + later)) });
    }
    return h("input", { type: "date", "aria-label": label, onchange });
  }

  const [first, last] = [day("First day", "since", 0), day("Last day", "until", 1)];
  const areas = distinct(machines.map((machine) => machine.area));
  const area = select({ "aria-label": "Area", hidden: !areas.length, onchange: ({ target }) => step({ ...values, area: target.value }) }, [["", "All areas"], ...areas]);
  const printing = h("button.primary", { type: "button", onclick: () => print() }, "Print");
  const head = live((since, until, place) => heading(place ? `Report: ${place}` : "Report", `${time(since)} to ${time(until)}`, recordFailure(machines.map((machine) => machine.name)), printing));
  const [content, fault] = [live(body), live((text) => text && h("p.note.warn", text))];

  return {
    title: "Report",
    node: h("div.period", head, h("div.row.filters.no-print", first, "to", last, area), fault, content),
    look: (next) => void (values = next),
    async refresh() {
      const wanted = values;
      if (asked === wanted && Date.now() - askedAt < STALE) return;
      const backwards = Date.parse(wanted.since) > (Date.parse(wanted.until) || Date.now());
      fault.show(backwards && "The period ends before it begins. Choose a later last day.");
      if (backwards) return;
      const shown = await get("/report", { since: wanted.since, until: wanted.until, area: wanted.area });
      [asked, askedAt, area.value] = [wanted, Date.now(), wanted.area ?? ""];
      for (const [input, at] of [[first, Date.parse(shown.since)], [last, Date.parse(shown.until) - 1]]) if (input !== document.activeElement) input.value = localIso(at).slice(0, 10);
      head.show(shown.since, shown.until, wanted.area);
      content.show(shown);
    },
  };
}
