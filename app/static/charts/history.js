// A section's scores against its threshold, and below them which bands drift. Both share one time axis.

import { fill, h } from "../dom.js";
import { hertz, number, plural, time } from "../format.js";
import { colour, signed } from "./colours.js";
import { plot } from "./plot.js";

const AXIS = 62; // px, the same for both so that they line up
const FULL_DRIFT = 10; // dB
const HINT = "Drag to zoom. Click a point to see and hear its clip.";

const seconds = (when) => Date.parse(when) / 1000;

/** In the reader's own format, with the date wherever it changes. */
function timeLabels(chart, ticks, axis, space, step) {
  const format = (tick, options) => new Date(1000 * tick).toLocaleString(undefined, options);
  const [fine, coarse] =
    step >= 86400
      ? [{ month: "short", day: step < 28 * 86400 ? "numeric" : undefined }, { year: "numeric" }]
      : [{ timeStyle: step < 60 ? "medium" : "short" }, { dateStyle: "medium" }];
  return ticks.map((tick, i) => format(tick, fine) + (i && format(ticks[i - 1], coarse) === format(tick, coarse) ? "" : `\n${format(tick, coarse)}`));
}

export function historyChart({ onzoom, onpick }) {
  const tones = Object.fromEntries(["accent", "bad", "bad-wash", "idle-wash", "fault-wash", "muted"].map((name) => [name, colour(name)]));
  const [upper, lower, readout] = [h("div.chart"), h("div.chart"), h("p.readout.muted", HINT)];
  let view = { buckets: [], alarms: [], corners: [], range: [0, 1] };
  let dragged = false;

  /** A bucket reaches half-way to its neighbours, unless there is a gap. */
  function extents() {
    const times = view.buckets.map((bucket) => seconds(bucket.end));
    const gaps = times.slice(1).map((later, index) => later - times[index]);
    const usual = gaps.toSorted((a, b) => a - b)[gaps.length >> 1] ?? 60;
    const half = (gap) => (gap == null || gap > 3 * usual ? usual : gap) / 2;
    return times.map((middle, index) => [middle - half(gaps[index - 1]), middle + half(gaps[index])]);
  }

  function stripe(chart, [from, to], style, top = chart.bbox.top, height = chart.bbox.height) {
    const { left, width } = chart.bbox;
    const [start, end] = [from, to].map((at) => Math.round(Math.min(left + width, Math.max(left, chart.valToPos(at, "x", true)))));
    if (to < view.range[0] || from > view.range[1]) return;
    chart.ctx.fillStyle = style;
    chart.ctx.fillRect(start, top, Math.max(1, end - start), height);
  }

  function backdrop(chart) {
    const spans = extents();
    for (const alarm of view.alarms) stripe(chart, [seconds(alarm.raised_at), alarm.ended_at ? seconds(alarm.ended_at) : (spans.at(-1)?.[1] ?? 0)], tones["bad-wash"]);
    view.buckets.forEach((bucket, index) => {
      if (bucket.off) stripe(chart, spans[index], tones["idle-wash"], chart.bbox.top + chart.bbox.height * (1 - bucket.off / bucket.clips), (chart.bbox.height * bucket.off) / bucket.clips);
      if (bucket.unusable) stripe(chart, spans[index], tones["fault-wash"], chart.bbox.top, 10 * devicePixelRatio);
    });
  }

  function modelChanges(chart) {
    const modelled = view.buckets.filter((bucket) => bucket.model_id);
    let labelledTo = 0;
    for (const bucket of modelled.filter((bucket, index) => index && bucket.model_id !== modelled[index - 1].model_id)) {
      const x = chart.valToPos(seconds(bucket.start), "x", true);
      stripe(chart, [seconds(bucket.start), seconds(bucket.start)], tones.muted);
      Object.assign(chart.ctx, { textAlign: "left", textBaseline: "top" });
      if (x > labelledTo) chart.ctx.fillText(` model ${bucket.model_id}`, x, chart.bbox.top + 12 * devicePixelRatio);
      if (x > labelledTo) labelledTo = x + 70 * devicePixelRatio;
    }
  }

  function cells(chart) {
    const spans = extents();
    const height = chart.bbox.height / 8;
    view.buckets.forEach((bucket, index) =>
      bucket.drift?.forEach((decibels, band) => stripe(chart, spans[index], signed(decibels / FULL_DRIFT), chart.bbox.top + (7 - band) * height, height)),
    );
  }

  function describe(chart) {
    const bucket = view.buckets[chart.cursor.idx];
    if (!bucket) return fill(readout, HINT);
    const kinds = ["anomalous", "off", "unusable"].filter((kind) => bucket[kind]).map((kind) => `${bucket[kind]} ${kind}`);
    fill(readout, [time(bucket.end), `${bucket.clips > 1 ? "highest " : ""}score ${number(bucket.score)}`, plural(bucket.clips, "clip"), ...kinds].join(" · "));
  }

  function zoom(chart) {
    const { left, width } = chart.select;
    chart.setSelect({ width: 0, height: 0 }, false);
    if ((dragged = width > 8)) onzoom([left, left + width].map((position) => 1000 * chart.posToVal(position, "x")));
  }

  const shared = {
    padding: [8, 12, 0, 0],
    cursor: { y: false, drag: { setScale: false, dist: 8 }, bind: { dblclick: () => null } },
  };
  const x = { time: true, range: () => view.range };
  const hooks = { setSelect: [zoom], setCursor: [describe] };
  const scores = plot(upper, {
    ...shared,
    height: 280,
    scales: { x, y: { range: (_, low, high) => [Math.min(-0.5, low ?? 0) - 0.1, Math.max(1.5, high ?? 0) * 1.08] } },
    axes: [{ values: timeLabels, space: 90 }, { size: AXIS }],
    series: [
      {},
      { stroke: tones.accent, width: 1.5, points: { size: 4, fill: tones.accent } },
      { stroke: tones.bad, width: 1.25, dash: [6, 5], paths: uPlot.paths.stepped({ align: -1 }), spanGaps: true, points: { show: false } },
      { stroke: tones.bad, paths: () => null, points: { show: true, size: 6, fill: tones.bad } },
    ],
    hooks: { ...hooks, drawClear: [backdrop], draw: [modelChanges] },
  });
  const drift = plot(lower, {
    ...shared,
    padding: [8, 12, 8, 0],
    height: 170,
    scales: { x, y: { range: [0, 8] } },
    axes: [{ show: false }, { size: AXIS, splits: [0, 2, 4, 6, 8], values: (_, bands) => bands.map((band) => (view.corners.length ? hertz(view.corners[band]) : "")) }],
    series: [{}, { paths: () => null, points: { show: false } }],
    hooks: { ...hooks, draw: [cells] },
  });
  for (const chart of [scores, drift]) {
    chart.over.addEventListener("mousedown", () => (dragged = false));
    chart.over.addEventListener("click", () => !dragged && view.buckets[chart.cursor.idx] && onpick(view.buckets[chart.cursor.idx]));
  }

  const key = (kind, text) => h("span", h(`i.key.${kind}`), text);
  return {
    node: h(
      "div",
      h("div", { role: "img", "aria-label": "Scores over time. The table of clips below gives the same in words." }, upper),
      h("div.legend", key("score", "Score"), key("limit", "Threshold"), key("flagged", "Flagged"), key("alarm", "Alarm"), key("off", "Off"), key("unusable", "Unusable")),
      readout,
      h("h3", "What is drifting"),
      lower,
      h("div.legend", key("quieter", `${FULL_DRIFT} dB quieter than normal`), key("louder", `${FULL_DRIFT} dB louder`)),
    ),
    show(next) {
      view = { ...next, range: next.range.map((at) => at / 1000) };
      const column = (read) => view.buckets.map(read);
      const times = column((bucket) => seconds(bucket.end));
      scores.setData([times, column((b) => b.score), column((b) => b.threshold), column((b) => (b.anomalous ? b.score : null))]);
      drift.setData([times, column(() => null)]);
    },
    close: () => [scores, drift].forEach((chart) => chart.destroy()),
  };
}
