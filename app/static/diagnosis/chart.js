// A line chart in SVG, labelled in HTML. Unlike a canvas, it follows the theme and the paper's width when printed.

import { h } from "../ui/dom.js";

const SIZE = 1000; // of the drawing, which is stretched to fit

/** Round values from `low` to `high`, about `count` of them. */
export function ticks(low, high, count) {
  const rough = (high - low) / count;
  const step = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => +((first + index) * step).toPrecision(12));
}

/**
 * An axis is { range, ticks, text, warp? }. `lines` are { kind, xs, ys }, and `marks` are { kind, at, text? }.
 * `onpoint` is given the share of the width that is pointed at, or null.
 */
export function chart({ label, x, y, lines, marks = [], onpoint }) {
  const share = ({ range: [low, high], warp = Number }, value) => (warp(value) - warp(low)) / (warp(high) - warp(low));
  const [across, down] = [(value) => share(x, value), (value) => 1 - Math.min(1, Math.max(0, share(y, value)))];
  const inside = (value) => across(value) >= 0 && across(value) <= 1;
  const path = (kind, d) => h(`path.${kind}`, { d });
  function line({ kind, xs, ys }) {
    const d = `M${xs.map((at, index) => `${(SIZE * across(at)).toFixed(1)},${(SIZE * down(ys[index])).toFixed(1)}`).join(" ")}`;
    return path(kind, kind === "usual" ? `${d}V${SIZE}H${SIZE * across(xs[0])}Z` : d);
  }
  const shown = marks.filter((mark) => inside(mark.at));
  const drawing = h(
    "svg",
    { viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: "none" },
    y.ticks.map((tick) => path("grid", `M0,${SIZE * down(tick)}H${SIZE}`)),
    shown.map((mark) => path(`mark.${mark.kind}`, `M${SIZE * across(mark.at)},0V${SIZE}`)),
    lines.map(line),
  );
  const left = (value) => ({ style: { left: `${100 * across(value)}%` } });
  const area = h(
    "div.area",
    drawing,
    y.ticks.map((tick) => h("span.y", { style: { top: `${100 * down(tick)}%` } }, y.text(tick))),
    x.ticks.filter(inside).map((tick) => h("span.x", left(tick), x.text(tick))),
    shown.filter((mark) => mark.text).map((mark) => h(`span.name.${mark.kind}`, left(mark.at), mark.text)),
  );
  if (onpoint) {
    const pointed = ({ clientX }) => (clientX - area.getBoundingClientRect().left) / area.clientWidth;
    for (const type of ["pointermove", "pointerdown"]) area.addEventListener(type, (event) => onpoint(pointed(event), across));
    area.addEventListener("pointerleave", ({ pointerType }) => pointerType === "mouse" && onpoint(null));
  }
  return h("div.lines", { role: "img", "aria-label": label }, area);
}
