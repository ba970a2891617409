// How values read. Times are local.

import { h, route } from "./ui/dom.js";

export const number = (value, digits = 2) => (value == null ? "–" : value.toFixed(digits).replace(/^-(0\.0*)$/, "$1"));

/** A setting without the digits that arithmetic leaves. Anything but a fraction is given back as it is. */
export const rounded = (value) => (typeof value === "number" && !Number.isInteger(value) ? +(Math.abs(value) < 1 ? value.toPrecision(4) : value.toFixed(4)) : value);

export const percent = (share) => (share == null ? "–" : `${+(100 * share).toFixed(share < 0.001 ? 2 : share < 0.1 ? 1 : 0)}%`);

export const hertz = (value) => (value < 1000 ? `${Math.round(value)}\u00a0Hz` : `${+(value / 1000).toFixed(1)}\u00a0kHz`);

export const speed = (rpm) => `${rpm.toLocaleString(undefined, { maximumSignificantDigits: 4 })}\u00a0rpm`;

export const plural = (count, noun) => `${count.toLocaleString(undefined, { maximumFractionDigits: 2 })} ${noun}${+count.toFixed(2) === 1 ? "" : "s"}`;

export function bytes(count) {
  const step = Math.min(4, Math.floor(Math.log10(Math.max(1, count)) / 3));
  return `${+(count / 1000 ** step).toPrecision(3)} ${["B", "kB", "MB", "GB", "TB"][step]}`;
}

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
export const time = (when) => (when ? TIME.format(new Date(when)) : "–");

const PRECISE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** For clips, which come several to a minute. */
export const moment = (when) => PRECISE.format(new Date(when));

export const iso = (at) => (at == null ? null : new Date(at).toISOString());

/** As the inputs for dates and times take it. */
export const localIso = (at) => iso(at - new Date(at).getTimezoneOffset() * 60_000);

export const byName = (a, b) => a.localeCompare(b, undefined, { numeric: true });

/** Each name once, in order. */
export const distinct = (names) => [...new Set(names)].filter(Boolean).sort(byName);

export const sentence = (text) => text && text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");

export function duration(seconds) {
  const [size, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"]].find(([size]) => seconds >= 2 * size) ?? [1, "second"];
  return plural(Math.round(seconds / size), unit);
}

export function age(when) {
  if (!when) return "never";
  const seconds = (Date.now() - Date.parse(when)) / 1000;
  return Math.abs(seconds) < 120 ? "just now" : seconds > 0 ? `${duration(seconds)} ago` : `${duration(-seconds)} ahead`;
}

export const sectionLink = (machine, section, values) =>
  h("a", { href: route(["section", machine, section], values) }, h("b", machine), " / ", section);

export const differences = (explanation) =>
  (explanation?.bands ?? []).map((band) => `${band.decibels > 0 ? "+" : "−"}${Math.abs(band.decibels).toFixed(0)} dB at ${hertz(band.low)} to ${hertz(band.high)}`);
