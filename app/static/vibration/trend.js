// A vibration section's trend, with a choice of indicator and unit.

import { get } from "../api.js";
import { indicatorChart } from "../charts/indicators.js";
import { go, h, refreshNow } from "../ui/dom.js";
import { select } from "../ui/form.js";
import { unitChoice } from "../units.js";
import { FIGURES } from "./figures.js";

export function vibrationTrend(path, { onzoom, height }) {
  const onpick = ({ clips, score_id: id, start, end }) => (clips > 1 && Date.parse(end) - Date.parse(start) > 2000 ? onzoom([Date.parse(start), Date.parse(end)]) : go(["score", id]));
  const chart = indicatorChart({ onzoom, onpick, height });
  const menu = select({ "aria-label": "Indicator", onchange: refreshNow }, Object.entries(FIGURES).map(([figure, [name]]) => [figure, name]));
  let loaded, loadedFigure, asked = 0;
  return {
    node: h("div", h("div.row.toolbar.no-print", menu, unitChoice(refreshNow)), chart.node),
    /** `changed` says whether the scores in view have. */
    async refresh({ query, changed, range, edges }) {
      const figure = menu.value;
      if (changed || figure !== loadedFigure) {
        const own = ++asked;
        loadedFigure = null; // so that a failed request is made again
        const answer = await get(`${path}/history/indicators`, { ...query, figure });
        if (own !== asked) return;
        [loaded, loadedFigure] = [answer, figure];
      }
      chart.show({ ...loaded, figure, range, edges: figure === "velocity_rms" ? edges : [] });
    },
    close: chart.close,
  };
}
