// Whether velocities read in mm/s or in inches a second. The API always gives mm/s; the choice is this browser's.

import { live, segmented } from "./ui/dom.js";

const KEY = "stethos.velocity";
const MILLIMETRES = { "mm/s": 1, "in/s": 25.4 };

export const velocityUnit = () => (localStorage.getItem(KEY) === "in/s" ? "in/s" : "mm/s");

/** From mm/s to the chosen unit. */
export const inVelocityUnit = (millimetres) => (millimetres == null ? null : millimetres / MILLIMETRES[velocityUnit()]);

export const velocity = (millimetres) => (millimetres == null ? "–" : `${+inVelocityUnit(millimetres).toPrecision(3)}\u00a0${velocityUnit()}`);

/** The switch. `redraw` is called once the choice has changed. */
export function unitChoice(redraw) {
  const node = live((unit) => segmented(Object.keys(MILLIMETRES).map((name) => [name, name]), unit, choose), "span");
  function choose(unit) {
    localStorage.setItem(KEY, unit);
    node.show(unit);
    redraw();
  }
  node.show(velocityUnit());
  return node;
}
