// Pointing at a chart, with a mouse or with fingers. Places are CSS pixels within `area`.

import { h } from "../ui/dom.js";

const DRAG = 10; // px; a shorter move is a click
const REACH = { mouse: 8, pen: 12, touch: 22 }; // px by which each may miss

/** A drag or a pinch calls `onzoom` with the new left and right edges, which may lie outside the area. */
export function gestures(area, { onpoint, onpick, onzoom }) {
  const selection = area.appendChild(h("div.selection", { hidden: true }));
  const pressed = new Map(); // by pointer: { from, to }

  function place(event) {
    const { left, top } = area.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top, reach: REACH[event.pointerType] ?? REACH.touch };
  }

  function edges() {
    const [first, second] = pressed.values();
    if (!second) return Math.abs(first.to - first.from) > DRAG && [first.from, first.to].map((x) => Math.min(area.clientWidth, Math.max(0, x))).sort((a, b) => a - b);
    const scale = Math.max(DRAG, Math.abs(first.from - second.from)) / Math.max(DRAG, Math.abs(first.to - second.to));
    const [before, after] = [(first.from + second.from) / 2, (first.to + second.to) / 2];
    return [0, area.clientWidth].map((x) => before + (x - after) * scale);
  }

  function release() {
    pressed.clear();
    selection.hidden = true;
  }

  area.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    area.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, { from: place(event).x, to: place(event).x });
  });
  area.addEventListener("pointermove", (event) => {
    if (!pressed.has(event.pointerId)) return onpoint(place(event));
    pressed.get(event.pointerId).to = place(event).x;
    const span = edges();
    selection.hidden = !span;
    if (span) Object.assign(selection.style, { left: `${span[0]}px`, width: `${span[1] - span[0]}px` });
  });
  area.addEventListener("pointerup", (event) => {
    if (!pressed.has(event.pointerId)) return;
    const span = edges();
    release();
    if (span) onzoom(span);
    else onpick(place(event));
  });
  area.addEventListener("pointercancel", release);
  area.addEventListener("pointerleave", () => onpoint(null));
}
