// The spectra over the healthy ones, with the shaft's and the bearings' frequencies marked; and of vibration, the waveform.

import { hertz, number } from "../format.js";
import { card, fill, h, legendKey, segmented } from "../ui/dom.js";
import { inVelocityUnit, unitChoice, velocityUnit } from "../units.js";
import { capital } from "../words.js";
import { chart, ticks } from "./chart.js";

const MARKS = { shaft: ["shaft", "1×"], "outer race": ["outer", "O"], "inner race": ["inner", "I"], "rolling element": ["ball", "R"] };
const DEPTH = 90; // dB, at most, from the top of a spectrum to its bottom
const DECADES = [0.1, 1, 10, 100, 1000, 10000];
const SCALES = [
  ["hertz", "Hz"],
  ["orders", "Orders"],
];

let scale = "hertz"; // kept from page to page

const signed = (value) => String(+value.toPrecision(3)).replace("-", "−");
const fromDecibels = (level) => 10 ** (level / 20);

/** Its `shown` converts from the API's unit. */
const physical = (unit) => (unit === "mm/s" ? { name: velocityUnit(), shown: inVelocityUnit } : { name: unit, shown: Number });

/** A level axis has a `range`, `ticks` and their `text`, and says in `readout` how a point stands to the healthy one. */
function decibelAxis({ heard, normal }, floor) {
  const levels = [...heard, ...(normal ?? [])];
  const top = Math.max(...levels) + 3;
  const range = [floor ?? Math.max(Math.min(...levels), top - DEPTH), top];
  const readout = (ours, usual) => (usual == null ? `${number(ours, 0)} dB` : `${number(Math.abs(ours - usual), 0)} dB ${ours < usual ? "under" : "over"} healthy`);
  return { range, ticks: ticks(...range, 5), text: (tick) => `${signed(tick)} dB`, readout };
}

const amplitudeReadout = (name, convert) => (ours, usual) => `${signed(convert(ours))} ${name} RMS${usual == null ? "" : `, healthy ${signed(convert(usual))}`}`;

function logarithmicAxis(curves, unit) {
  const { name, shown } = physical(unit);
  const [{ range }, offset] = [decibelAxis(curves), 20 * Math.log10(shown(1))];
  const decades = ticks(range[0] + offset, range[1] + offset, (range[1] - range[0]) / 9).filter((level) => level % 20 === 0);
  const convert = (level) => shown(fromDecibels(level));
  return { range, ticks: decades.map((level) => level - offset), text: (level) => signed(convert(level)), readout: amplitudeReadout(name, convert) };
}

function linearAxis(values, unit, low) {
  const { name, shown } = physical(unit);
  const range = [low ?? 1.08 * Math.min(...values), 1.08 * Math.max(...values, 1e-9)];
  return { range, ticks: ticks(...range.map(shown), 5).map((tick) => tick / shown(1)), text: (tick) => signed(shown(tick)), readout: amplitudeReadout(name, shown) };
}

function frequencyAxis(curves, shaft, logarithmic) {
  const [range, unit] = [[curves.hertz[0], curves.hertz.at(-1)], shaft && scale === "orders" ? shaft : 1];
  const round = logarithmic ? DECADES.flatMap((decade) => [decade, 3 * decade]) : ticks(range[0] / unit, range[1] / unit, 6);
  const text = (at) => (unit === 1 ? hertz(at) : `${signed(at / unit)}×`);
  return { range, ticks: round.map((tick) => tick * unit).filter((at) => at >= 1), text, ...(logarithmic && { warp: Math.log }) };
}

function panel({ title, hint, curves, y, marks, shaft, logarithmic }) {
  const readout = h("p.readout.muted", hint);
  function onpoint(share, across) {
    if (share == null) return fill(readout, hint);
    // The highest point near the pointer, since lines are narrower than a hand is steady.
    const distance = (index) => Math.abs(across(curves.hertz[index]) - share);
    const near = curves.hertz.map((_, index) => index).sort((a, b) => distance(a) - distance(b));
    const [index] = near.filter((other, place) => !place || distance(other) < 0.006).sort((a, b) => curves.heard[b] - curves.heard[a]);
    const at = curves.hertz[index];
    return fill(readout, `${(+at.toFixed(1)).toLocaleString()} Hz`, shaft && ` · ${number(at / shaft)} times a turn`, ` · ${y.readout(curves.heard[index], curves.normal?.[index])}`);
  }
  const legend = ({ name, hertz: at, bearing }) => h("span", h(`b.${MARKS[name][0]}`, MARKS[name][1]), ` ${capital(name)}${bearing ? ` of ${bearing}` : ""} ${hertz(at)}`);
  return card(
    title,
    chart({
      label: `${title}. The findings give the same in words.`,
      x: frequencyAxis(curves, shaft, logarithmic),
      y,
      lines: [curves.normal && { kind: "usual", xs: curves.hertz, ys: curves.normal }, { kind: "heard", xs: curves.hertz, ys: curves.heard }].filter(Boolean),
      marks: marks.map(({ name, harmonic, hertz: at }) => ({ kind: MARKS[name][0] + (harmonic > 1 ? ".faint" : ""), at, text: harmonic === 1 && MARKS[name][1] })),
      onpoint,
    }),
    h("div.legend", legendKey("heard", "This one"), curves.normal && legendKey("usual", "Healthy"), marks.filter((mark) => mark.harmonic === 1).map(legend)),
    readout,
  );
}

function waveformPanel({ seconds, values }, unit, shaft) {
  const [perSecond, name] = shaft && scale === "orders" ? [shaft, "turns"] : [1000, "ms"];
  const x = { range: [0, seconds.at(-1)], ticks: ticks(0, seconds.at(-1) * perSecond, 5).map((tick) => tick / perSecond), text: (at) => `${signed(at * perSecond)} ${name}` };
  const title = `Waveform, ${physical(unit).name}`;
  return card(title, chart({ label: title, x, y: linearAxis(values, unit), lines: [{ kind: "heard", xs: seconds, ys: values }] }), h("p.readout.muted", "The start of the record."));
}

function panels({ spectrum, envelope, band, marks, unit, velocity, waveform }, shaft) {
  const low = marks.filter((mark) => mark.name === "shaft" || mark.harmonic === 1);
  const whole = { curves: spectrum, marks: low, shaft, logarithmic: true, hint: "Tones stand out as peaks, and hiss as a raised stretch." };
  const hint = `How often the band from ${hertz(band[0])} to ${hertz(band[1])} pulses. Impacts make evenly spaced peaks.`;
  const pulses = panel({ title: "Envelope spectrum", hint, curves: envelope, y: decibelAxis(envelope, 0), marks, shaft });
  if (!velocity) return h("div.columns", panel({ ...whole, title: "Spectrum", y: decibelAxis(spectrum) }), pulses);
  const y = linearAxis([...velocity.heard, ...(velocity.normal ?? [])], "mm/s", 0);
  return [
    h("div.columns", panel({ title: `Velocity spectrum, ${velocityUnit()} RMS`, hint: "Imbalance shows at once a turn, and misalignment at twice.", curves: velocity, y, marks: low, shaft }), pulses),
    h("div.columns.no-print", panel({ ...whole, title: `Spectrum, ${physical(unit).name} RMS`, y: logarithmicAxis(spectrum, unit) }), waveformPanel(waveform, unit, shaft)),
  ];
}

/** `ofAxis` fetches the plots of another axis, where that can be done. */
export function spectra(plots, ofAxis) {
  if (!plots) return null;
  const node = h("div.spectra");
  function draw(shown = plots) {
    plots = shown;
    const shaft = plots.marks.find((mark) => mark.name === "shaft")?.hertz;
    const axes = ofAxis && plots.axes?.length > 1 ? segmented(plots.axes.map((axis) => [axis, axis]), plots.axis, async (axis) => draw((await ofAxis(axis)) ?? plots)) : plots.axis && h("span.muted", `Axis ${plots.axis}`);
    const scales = shaft && segmented(SCALES, scale, (chosen) => ((scale = chosen), draw()));
    const focused = node.contains(document.activeElement) && document.activeElement.textContent;
    fill(node, h("div.row.filters.no-print", axes, scales, plots.unit && unitChoice(() => draw())), panels(plots, shaft));
    [...node.querySelectorAll("button")].find((button) => button.textContent === focused)?.focus({ preventScroll: true });
  }
  draw();
  return node;
}
