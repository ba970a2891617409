// The parts of an alarm's page that only paper shows.

import { time } from "../format.js";
import { h } from "../ui/dom.js";
import { bearingInWords } from "./bearing.js";
import { chart, ticks } from "./chart.js";

/** The screen's history is a canvas, which would print in the screen's width and theme. */
export function printedHistory(alarm, buckets) {
  const scored = buckets.filter((bucket) => bucket.score != null);
  if (scored.length < 2) return null;
  const xs = scored.map((bucket) => Date.parse(bucket.end));
  const [scores, limits] = ["score", "threshold"].map((name) => scored.map((bucket) => bucket[name] ?? 1));
  const range = [Math.min(0, ...scores), 1.08 * Math.max(...scores, ...limits)];
  return chart({
    label: "Scores over time",
    x: { range: [xs[0], xs.at(-1)], ticks: [0.12, 0.5, 0.88].map((share) => xs[0] + share * (xs.at(-1) - xs[0])), text: time },
    y: { range, ticks: ticks(...range, 4), text: (tick) => tick.toLocaleString() },
    lines: [
      { kind: "limit", xs, ys: limits },
      { kind: "heard", xs, ys: scores },
    ],
    marks: [{ kind: "shaft", at: Date.parse(alarm.raised_at), text: "Raised" }],
  });
}

export function signOff({ rpm, bearings }) {
  const basis = [rpm && `Shaft ${rpm.toLocaleString()} rpm`, ...bearings.map(bearingInWords)];
  return [
    h("div.blanks", ["Work order", "What was found", "Done by, and when"].map((text) => h("span", text))),
    h("small", [...basis, "Suggestions from its recordings alone, to be confirmed on the machine", location.href].filter(Boolean).join(" · ")),
  ];
}
