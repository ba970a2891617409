import { h } from "../ui/dom.js";

const [WIDTH, HEIGHT, POINTS] = [150, 30, 30];

export function sparkline(scores, threshold) {
  const known = scores.filter((score) => score != null);
  if (!known.length) return h("span.muted", "–");
  const top = Math.max(1.5 * (threshold ?? 1), ...known);
  const y = (score) => (HEIGHT - 3 - ((Math.max(score, -1) + 1) / (top + 1)) * (HEIGHT - 6)).toFixed(1);
  const x = (index) => (3 + ((index + POINTS - scores.length) / (POINTS - 1)) * (WIDTH - 6)).toFixed(1);
  const line = scores.map((score, i) => (score == null ? "" : `${scores[i - 1] == null ? "M" : "L"}${x(i)} ${y(score)}h0`));
  const flagged = known.filter((score) => score > (threshold ?? 1)).length;
  return h(
    "svg.sparkline",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${flagged} of the last ${known.length} scores above the threshold` },
    h("path.limit", { d: `M0 ${y(threshold ?? 1)}H${WIDTH}` }),
    h("path.line", { d: line.join("") }),
  );
}
