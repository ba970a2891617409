// The parts of an alarm's page that only paper shows.

import { time } from "../format.js";
import { h } from "../ui/dom.js";
import { inVelocityUnit, velocityUnit } from "../units.js";
import { bearingInWords } from "./bearing.js";
import { chart, ticks } from "./chart.js";

export const scoreHistory = (buckets) => ({ name: "Score", points: buckets.map(({ end, score, threshold }) => [end, score, threshold ?? 1]) });

/** `limit` is where zone D begins. */
export const velocityHistory = ({ buckets }, limit) => ({
  name: `Velocity in ${velocityUnit()}, and zone D`,
  points: buckets.map(({ end, values }) => [end, inVelocityUnit(Math.max(...values)), inVelocityUnit(limit)]),
});

/** The screen's history is a canvas, which would print in the screen's width and theme. */
export function printedHistory(alarm, { name, points }) {
  const known = points.filter(([, level]) => level != null);
  if (known.length < 2) return null;
  const [ends, levels, limits] = [0, 1, 2].map((column) => known.map((point) => point[column]));
  const xs = ends.map(Date.parse);
  const range = [Math.min(0, ...levels), 1.08 * Math.max(...levels, ...limits)];
  const drawn = chart({
    label: `${name} over time`,
    x: { range: [xs[0], xs.at(-1)], ticks: [0.12, 0.5, 0.88].map((share) => xs[0] + share * (xs.at(-1) - xs[0])), text: time },
    y: { range, ticks: ticks(...range, 4), text: (tick) => tick.toLocaleString() },
    lines: [
      { kind: "limit", xs, ys: limits },
      { kind: "heard", xs, ys: levels },
    ],
    marks: [{ kind: "shaft", at: Date.parse(alarm.raised_at), text: "Raised" }],
  });
  return [h("small", name), drawn];
}

export function signOff({ rpm, bearings }) {
  const basis = [rpm && `Shaft ${rpm.toLocaleString()} rpm`, ...bearings.map(bearingInWords)];
  return [
    h("div.blanks", ["Work order", "What was found", "Done by, and when"].map((text) => h("span", text))),
    h("small", [...basis, "Suggestions from its recordings alone, to be confirmed on the machine", location.href].filter(Boolean).join(" · ")),
  ];
}
