// One indicator of each axis over time. Velocity stands against its zones.

import { moment, plural } from "../format.js";
import { fill, h } from "../ui/dom.js";
import { amount, converted, unitOf, ZONES } from "../vibration/figures.js";
import { seconds } from "./buckets.js";
import { colour } from "./colours.js";
import { gestures } from "./gestures.js";
import { timeLabels } from "./history.js";
import { plot } from "./plot.js";

const LINES = ["#2c7bd6", "#8e54c9", "#12a09a", "#c2569b", "#7a8b1f", "#9c6b3c", "#5f7280", "#d1741b"];
const DASHES = [[], [7, 3], [2, 3]]; // so that no axis is told by its colour alone
const WASHES = { A: 0.16, B: 0.06, C: 0.15, D: 0.15 };
const FEW = 60; // points, up to which each is drawn
const HINT = "Drag across the chart to zoom. Choose a point to see its record.";

export function indicatorChart({ onzoom, onpick, height }) {
  const [area, legend, readout] = [h("div.chart"), h("div.legend"), h("p.readout.muted.no-print", HINT)];
  let view = { names: [], buckets: [], edges: [], range: [0, 1], figure: "velocity_rms" };

  function zones({ ctx, bbox }) {
    const y = (value) => Math.max(bbox.top, chart.valToPos(value, "y", true));
    const bounds = view.edges.length ? [y(0), ...view.edges.map(y), bbox.top] : [];
    ctx.save();
    Object.entries(ZONES).forEach(([zone, [tone]], index) => {
      const [bottom, top] = [bounds[index], bounds[index + 1]];
      if (!(bottom > top)) return;
      Object.assign(ctx, { fillStyle: tones[tone], globalAlpha: WASHES[zone] }).fillRect(bbox.left, top, bbox.width, bottom - top);
      Object.assign(ctx, { globalAlpha: 1, font: `600 ${12 * devicePixelRatio}px system-ui`, textAlign: "left", textBaseline: "middle" });
      ctx.fillText(zone, bbox.left + bbox.width + 5 * devicePixelRatio, (top + bottom) / 2);
    });
    ctx.restore();
  }

  const tones = Object.fromEntries(["good", "warn", "bad"].map((name) => [name, colour(name)]));
  const chart = plot(area, {
    cursor: { show: false },
    padding: [8, 18, 0, 0],
    height,
    scales: { x: { time: true, range: () => view.range }, y: { range: (_, low, high) => [0, 1.12 * Math.max(high ?? 0, view.edges.at(-1) ?? 0) || 1] } },
    axes: [{ values: timeLabels, space: 90 }, { size: 46, label: () => unitOf(view.figure), labelSize: 16 }],
    series: [{}, ...LINES.map((stroke, index) => ({ stroke, width: 1.75, dash: DASHES[index % DASHES.length], points: { show: () => view.buckets.length <= FEW, size: 5, fill: stroke } }))],
    hooks: { drawClear: [zones] },
  });

  const across = (bucket) => chart.valToPos(seconds(bucket.end), "x");
  const nearest = ({ x }) => view.buckets.reduce((best, bucket) => (Math.abs(across(bucket) - x) < Math.abs(across(best) - x) ? bucket : best), view.buckets[0]);
  const rule = chart.over.appendChild(h("i.rule", { hidden: true }));
  function describe(bucket) {
    rule.hidden = !bucket;
    if (!bucket) return fill(readout, HINT);
    rule.style.left = `${across(bucket)}px`;
    const values = view.names.map((name, index) => `${name} ${amount(view.figure, bucket.values[index])}`);
    return fill(readout, [moment(bucket.end), ...values, bucket.clips > 1 && `the highest of ${plural(bucket.clips, "record")}`].filter(Boolean).join(" · "));
  }
  gestures(chart.over, {
    onpoint: (pointer) => describe(pointer && nearest(pointer)),
    onpick: (pointer) => nearest(pointer) && onpick(nearest(pointer)),
    onzoom: (edges) => onzoom(edges.map((edge) => 1000 * chart.posToVal(edge, "x"))),
  });

  return {
    node: h("div", h("div", { role: "img", "aria-label": "Vibration over time. The table of clips gives the same in words." }, area), legend, readout),
    /** `range` is in ms, and `edges` are where zones B, C and D begin, in mm/s. */
    show({ names, buckets, figure, edges, range }) {
      view = { names, buckets, figure, edges: edges.map((edge) => converted(figure, edge)), range: range.map((at) => at / 1000) };
      chart.setData([buckets.map((bucket) => seconds(bucket.end)), ...LINES.map((_, index) => buckets.map((bucket) => converted(figure, bucket.values[index] ?? null)))]);
      const key = (name, index) => h("span", h("i.key", { style: { height: 0, borderTop: `2px ${["solid", "dashed", "dotted"][index % DASHES.length]} ${LINES[index]}` } }), name);
      fill(legend, names.map(key), edges.length > 0 && h("span", edges.map((edge, index) => `zone ${"BCD"[index]} from ${amount(figure, edge)}`).join(" · ")));
    },
    close: () => chart.destroy(),
  };
}
