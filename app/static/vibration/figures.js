// How a record's indicators read.

import { card, h } from "../ui/dom.js";
import { table } from "../ui/table.js";
import { inVelocityUnit, velocityUnit } from "../units.js";

/** By the API's name: the dashboard's, and the unit, where it is not a velocity's. */
export const FIGURES = {
  velocity_rms: ["Velocity RMS"],
  velocity_1x: ["Once a turn"],
  velocity_2x: ["Twice a turn"],
  acceleration_rms: ["Acceleration RMS", "g"],
  acceleration_peak: ["Acceleration peak", "g"],
  envelope_rms: ["Envelope", "g"],
  crest_factor: ["Crest factor", ""],
  kurtosis: ["Kurtosis", ""],
};

export const ZONES = { A: ["good", "as new"], B: ["good", "fit for long running"], C: ["warn", "plan a repair"], D: ["bad", "it causes damage"] };

export const unitOf = (figure) => FIGURES[figure][1] ?? velocityUnit();

/** In `unitOf` it. */
export const converted = (figure, value) => (FIGURES[figure].length > 1 ? value : inVelocityUnit(value));

export const amount = (figure, value) => (value == null ? "–" : `${+converted(figure, value).toPrecision(3)}\u00a0${unitOf(figure)}`.trim());

export const zoneBadge = (zone) => zone && h(`span.badge.${ZONES[zone][0]}`, { title: `Zone ${zone}: ${ZONES[zone][1]}` }, `Zone ${zone}`);

/** Of the highest axis. */
export function severity({ zone, indicators }) {
  const velocities = (indicators ?? []).map((axis) => axis.velocity_rms).filter((value) => value != null);
  return velocities.length > 0 && h("span", zoneBadge(zone), " ", amount("velocity_rms", Math.max(...velocities)));
}

export const indicatorCard = (score) => score?.indicators && card(["Vibration ", zoneBadge(score.zone)], indicatorTable(score.indicators));

/** A column for each axis. */
export const indicatorTable = (indicators) =>
  table(
    ["Indicator", ...indicators.map((axis) => axis.name)],
    Object.entries(FIGURES).flatMap(([figure, [name]]) => (indicators.some((axis) => axis[figure] != null) ? [[name, ...indicators.map((axis) => amount(figure, axis[figure]))]] : [])),
  );
