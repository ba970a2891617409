// A section's scores against its threshold, and below them which bands drift. Both share one time axis.

import { hertz, moment, number, plural } from "../format.js";
import { fill, h, legendKey } from "../ui/dom.js";
import { laidOut, meant, seconds } from "./buckets.js";
import { colour, signed } from "./colours.js";
import { gestures } from "./gestures.js";
import { plot } from "./plot.js";

const FULL_DRIFT = 10; // dB
const BANDS = 8;
const FEW = 60; // points, up to which each is drawn
const HINT = "Drag across the chart to zoom. Choose a point to see and hear its clip.";
const COUNTED = { anomalous: "flagged", off: "off", unusable: "unusable" };

/** In the reader's own format, with the date wherever it changes. */
export function timeLabels(chart, ticks, axis, space, step) {
  const format = (tick, options) => new Date(1000 * tick).toLocaleString(undefined, options);
  const [fine, coarse] =
    step >= 86400
      ? [{ month: "short", day: step < 28 * 86400 ? "numeric" : undefined }, { year: "numeric" }]
      : [{ timeStyle: step < 60 ? "medium" : "short" }, { dateStyle: "medium" }];
  return ticks.map((tick, i) => format(tick, fine) + (i && format(ticks[i - 1], coarse) === format(tick, coarse) ? "" : `\n${format(tick, coarse)}`));
}

export function historyChart({ onzoom, onpick, drift: withDrift = true, height = 280 }) {
  const tones = Object.fromEntries(["accent", "bad", "bad-wash", "idle-wash", "fault-wash", "info-wash", "muted"].map((name) => [name, colour(name)]));
  const [upper, lower, readout] = [h("div.chart"), h("div.chart"), h("p.readout.muted.no-print", HINT)];
  let view = { buckets: [], alarms: [], corners: [], range: [0, 1] };
  let drawn = []; // the buckets, with a break after each that an outage follows

  function stripe(chart, [from, to], style, top = chart.bbox.top, height = chart.bbox.height, least = 1) {
    if (to < view.range[0] || from > view.range[1]) return;
    const { left, width } = chart.bbox;
    const [start, end] = [from, to].map((at) => Math.round(Math.min(left + width, Math.max(left, chart.valToPos(at, "x", true)))));
    chart.ctx.fillStyle = style;
    if (least > 1) chart.ctx.clearRect(start, top, Math.max(least, end - start), height); // it may cover its neighbour
    chart.ctx.fillRect(start, top, Math.max(least, end - start), height);
  }

  function backdrop(chart) {
    const { top, height } = chart.bbox;
    for (const alarm of view.alarms) stripe(chart, [seconds(alarm.raised_at), alarm.ended_at ? seconds(alarm.ended_at) : (view.buckets.at(-1)?.to ?? 0)], tones["bad-wash"]);
    for (const { from, to, off, unusable, clips, score } of view.buckets) {
      if (score == null && off + unusable < clips) stripe(chart, [from, to], tones["info-wash"]);
      if (off) stripe(chart, [from, to], tones["idle-wash"], top + height * (1 - off / clips), (height * off) / clips);
      if (unusable) stripe(chart, [from, to], tones["fault-wash"], top, 10 * devicePixelRatio);
    }
  }

  function versionChanges(chart) {
    const judged = view.buckets.filter((bucket) => bucket.version);
    let labelledTo = 0;
    for (const { from, version } of judged.filter((bucket, index) => index && bucket.version !== judged[index - 1].version)) {
      const x = chart.valToPos(from, "x", true);
      stripe(chart, [from, from], tones.muted);
      if (x <= labelledTo) continue;
      Object.assign(chart.ctx, { textAlign: "left", textBaseline: "top" }).fillText(` version ${version}`, x, chart.bbox.top + 12 * devicePixelRatio);
      labelledTo = x + 70 * devicePixelRatio;
    }
  }

  /** The highest scores go on top, where cells are too thin to keep apart. */
  function cells(chart) {
    const height = Math.floor(chart.bbox.height / BANDS);
    for (const { from, to, drift } of view.buckets.toSorted((a, b) => a.score - b.score)) {
      drift?.forEach((decibels, band) => stripe(chart, [from, to], signed(decibels / FULL_DRIFT), chart.bbox.top + (BANDS - 1 - band) * height, height, 2 * devicePixelRatio));
    }
  }

  /** A point with no neighbour has no line to show it. */
  const dots = () => drawn.flatMap((_, index) => (drawn.length <= FEW || (drawn[index - 1]?.score == null && drawn[index + 1]?.score == null) ? index : []));

  const axis = { size: withDrift ? 62 : 40 }; // px, the same for both so that they line up
  const x = { time: true, range: () => view.range };
  const scores = plot(upper, {
    cursor: { show: false },
    padding: [8, 18, 0, 0],
    height,
    scales: { x, y: { range: (_, low, high) => [Math.min(-0.5, low ?? 0) - 0.1, Math.max(1.5, high ?? 0) * 1.08] } },
    axes: [{ values: timeLabels, space: 90 }, axis],
    series: [
      {},
      { stroke: tones.accent, width: 1.5, points: { show: false, size: 4, fill: tones.accent, filter: dots } },
      { stroke: tones.bad, width: 1.25, dash: [6, 5], paths: uPlot.paths.stepped({ align: -1 }), spanGaps: true, points: { show: false } },
      { stroke: tones.bad, paths: () => null, points: { show: true, size: 6, fill: tones.bad } },
    ],
    hooks: { drawClear: [backdrop], draw: [versionChanges] },
  });
  const drift = plot(lower, {
    cursor: { show: false },
    padding: [8, 18, 8, 0],
    height: 170,
    scales: { x, y: { range: [0, BANDS] } },
    axes: [{ show: false }, { ...axis, splits: [0, 2, 4, 6, 8], values: (_, bands) => bands.map((band) => (view.corners.length ? hertz(view.corners[band]) : "")) }],
    series: [{}, { paths: () => null, points: { show: false } }],
    hooks: { draw: [cells] },
  });

  function find(chart, pointer) {
    const across = (at) => scores.valToPos(at, "x");
    const points = view.buckets.map((bucket) => ({ ...bucket, x: across(bucket.at), left: across(bucket.from), right: across(bucket.to), y: bucket.score == null ? null : scores.valToPos(bucket.score, "y") }));
    return meant(points, chart === scores ? pointer : { ...pointer, y: -Infinity });
  }

  const marker = scores.over.appendChild(h("i.marker", { hidden: true }));
  const rules = [scores, drift].map((chart) => chart.over.appendChild(h("i.rule", { hidden: true })));
  function describe(point) {
    for (const mark of [marker, ...rules]) mark.hidden = !point;
    if (!point) return fill(readout, HINT);
    for (const mark of [marker, ...rules]) mark.style.left = `${point.x}px`;
    Object.assign(marker, { hidden: point.y == null }).style.top = `${point.y}px`;
    const kinds = Object.entries(COUNTED).flatMap(([kind, word]) => (point[kind] ? `${point.clips > 1 ? `${point[kind]} ` : ""}${word}` : []));
    const among = point.clips > 1 && `${point.score == null ? "" : "the highest of "}${plural(point.clips, "clip")}`;
    return fill(readout, [moment(point.peak_at), point.score != null && `score ${number(point.score)}`, among, ...kinds].filter(Boolean).join(" · "));
  }

  for (const chart of [scores, drift]) {
    gestures(chart.over, {
      onpoint: (pointer) => describe(pointer && find(chart, pointer)),
      onpick: (pointer) => find(chart, pointer) && onpick(find(chart, pointer)),
      onzoom: (edges) => onzoom(edges.map((edge) => 1000 * chart.posToVal(edge, "x"))),
    });
  }

  const bands = h(
    "div",
    { hidden: true },
    h("h3", "Which frequencies differ from normal"),
    lower,
    h("div.legend", legendKey("quieter", `${FULL_DRIFT} dB quieter`), legendKey("louder", `${FULL_DRIFT} dB louder`)),
  );
  return {
    node: h(
      "div",
      h("div", { role: "img", "aria-label": "Scores over time. The table of clips gives the same in words." }, upper),
      h("div.legend", legendKey("score", "Score"), legendKey("limit", "Threshold"), legendKey("flagged", "Flagged"), legendKey("alarm", "Alarm"), legendKey("off", "Off"), legendKey("learning", "Not judged"), legendKey("unusable", "Unusable")),
      readout,
      bands,
    ),
    /** `range` is in ms, and `width` is a bucket's, in seconds. */
    show({ buckets, range, width = 0, ...rest }) {
      view = { ...rest, buckets: laidOut(buckets, width), range: range.map((at) => at / 1000) };
      drawn = view.buckets.flatMap((bucket) => (bucket.outage ? [bucket, { at: bucket.to }] : bucket));
      const column = (read) => drawn.map((bucket) => read(bucket) ?? null);
      const times = column((bucket) => bucket.at);
      scores.setData([times, column((bucket) => bucket.score), column((bucket) => bucket.threshold), column((bucket) => (bucket.anomalous ? bucket.score : null))]);
      drift.setData([times, column(() => null)]);
      bands.hidden = !withDrift || !buckets.some((bucket) => bucket.drift);
    },
    close: () => [scores, drift].forEach((chart) => chart.destroy()),
  };
}
