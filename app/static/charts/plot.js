import { colour } from "./colours.js";

/** A uPlot chart in the theme's colours, as wide as its container. */
export function plot(container, { axes = [], ...options }) {
  const [text, grid] = [colour("muted"), colour("line")];
  const themed = (axis) => ({ stroke: text, grid: { stroke: grid, width: 1 }, ticks: { show: false }, ...axis });
  const chart = new uPlot({ width: 600, legend: { show: false }, axes: [themed(axes[0]), themed(axes[1])], ...options }, options.series.map(() => []), container);
  const fit = () => container.clientWidth && chart.setSize({ width: container.clientWidth, height: options.height });
  const observer = new ResizeObserver(() => requestAnimationFrame(fit));
  observer.observe(container);
  chart.hooks.destroy = [() => observer.disconnect()];
  return chart;
}
