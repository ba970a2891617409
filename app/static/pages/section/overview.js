// A section's troubles, history and latest clips.

import { download, get, latest } from "../../api.js";
import { baselineDoubt } from "../../diagnosis/baseline.js";
import { differences, moment, number, time } from "../../format.js";
import { alarmBadges, alarmState, alarmSummary } from "../../parts/alarm.js";
import { RANGES, sectionHistory } from "../../parts/history.js";
import { learningCard } from "../../parts/learning.js";
import { card, h, live, route, segmented, step } from "../../ui/dom.js";
import { button, check } from "../../ui/form.js";
import { growing, table } from "../../ui/table.js";
import { velocityUnit } from "../../units.js";
import { severity } from "../../vibration/figures.js";
import { badge, plain, tone } from "../../words.js";
import { modelCard } from "./model.js";

const SHOWN_ALARMS = 3;

function alarmCallout(alarm) {
  const seen = alarm.acknowledged_at ? `Acknowledged by ${alarm.acknowledged_by}.` : "Nobody has acknowledged it.";
  const what = h("span", alarmBadges(alarm), " ", alarmSummary(alarm));
  return h(`a.callout.${tone(alarmState(alarm))}`, { href: route(["alarms", alarm.id]) }, h("span", what, h("small", `Raised ${time(alarm.raised_at)}. ${seen}`)), h("b", "Review ›"));
}

const troubleCallout = ({ state, text, since }) => h(`div.callout.${tone(state)}`, h("span", badge(state), " ", plain(text), since && h("small", `Since ${time(since)}.`)));

/** A reason is given once for a run of clips that share it. */
const scoreLine = (score, index, scores) => [
  h("a", { href: route(["score", score.id]) }, moment(score.recorded_at)),
  [(score.status !== "learning" || !score.zone) && badge(score.status), " ", severity(score)],
  number(score.score),
  [score.status === "anomalous" && differences(score.explanation)[0], score.reason !== scores[index - 1]?.reason && score.reason && h("small", plain(score.reason))],
];

export function overview(path, { machine, name }, view) {
  const status = () => (view.only === "flagged" ? "anomalous" : null);
  const onlook = (span) => step({ ...span, only: view.only });
  const history = sectionHistory(machine, name, view, { onlook, drift: true, height: 280 });
  const tool = (label, text, from, to) => h("button", { "aria-label": label, title: label, onclick: () => history.move(from, to) }, text);
  const ranges = live((chosen) => segmented(Object.keys(RANGES).map((range) => [range, range]), chosen, (range) => onlook({ range })));
  const tools = h("div.segmented", tool("Earlier", "‹", -0.5, 0.5), tool("Zoom out", "−", -0.5, 1.5), tool("Zoom in", "+", 0.3, 0.7), tool("Later", "›", 0.5, 1.5));
  const exported = button("Export CSV", () => download(`${path}/history.csv`, { ...history.times(), status: status(), inches: velocityUnit() === "in/s" || null }));

  const troubles = live((alarms, others) => [alarms.map(alarmCallout), others.map(troubleCallout)]);
  const learning = live((progress) => progress && learningCard(path, progress));
  const doubt = baselineDoubt(path);
  const model = modelCard(path);
  const flagged = check("Only flagged ones", { onchange: ({ target }) => step({ ...view, only: target.checked ? "flagged" : null }) }, "Here, and in the export.");
  const clips = growing(
    (limit) => get(`${path}/history/latest`, { ...history.times(), limit, status: status() }),
    (scores) => table(["Recorded", "Verdict", "Score", "What differs"], scores.map(scoreLine), "There is no such clip in this time."),
    10,
  );

  return {
    node: h(
      "div",
      troubles,
      doubt.node,
      learning,
      card("History", h("div.row.toolbar", ranges, tools, exported), history.node),
      h("div.columns.uneven", card("Latest clips in view", h("div.filters", flagged), clips.node), h("div", model.node)),
    ),
    look: (next) => history.look((view = next)),
    async refresh(current) {
      flagged.control.checked = Boolean(status());
      const [open] = await Promise.all([latest("/alarms", SHOWN_ALARMS, { machine, section: name, resolved: false }), history.refresh(current.band_corners, current), clips.refresh(velocityUnit()), model.refresh(current)]);
      const listed = current.troubles.length || !current.reason ? current.troubles : [{ state: current.state, text: current.reason }];
      const hasOwnCard = { alarm: open.length > 0, learning: current.learning };
      troubles.show(open, listed.filter(({ state }) => !hasOwnCard[state]));
      doubt.show(current);
      learning.show(current.learning);
      ranges.show(view.since ? null : (view.range ?? "All"));
    },
    close: history.close,
  };
}
