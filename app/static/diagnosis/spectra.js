// The spectrum and the envelope spectrum over the healthy ones, with the shaft's and the bearing's frequencies marked.

import { hertz, number } from "../format.js";
import { card, fill, h } from "../ui/dom.js";
import { capital } from "../words.js";
import { chart, ticks } from "./chart.js";

const MARKS = { shaft: ["shaft", "1×"], "outer race": ["outer", "O"], "inner race": ["inner", "I"], "rolling element": ["ball", "R"] };
const DEPTH = 90; // dB, at most, from the top of a spectrum to its bottom

function panel(title, hint, curves, x, floor, marks, shaft) {
  const levels = [...curves.heard, ...curves.normal];
  const top = Math.max(...levels) + 3;
  const range = [floor ?? Math.max(Math.min(...levels), top - DEPTH), top];
  const readout = h("p.readout.muted", hint);
  function onpoint(share, across) {
    if (share == null) return fill(readout, hint);
    // The highest point near the pointer, since lines are narrower than a hand is steady.
    const distance = (index) => Math.abs(across(curves.hertz[index]) - share);
    const near = curves.hertz.map((_, index) => index).sort((a, b) => distance(a) - distance(b));
    const [index] = near.filter((other, place) => !place || distance(other) < 0.006).sort((a, b) => curves.heard[b] - curves.heard[a]);
    const [at, over] = [curves.hertz[index], curves.heard[index] - curves.normal[index]];
    return fill(readout, `${at.toLocaleString()} Hz`, shaft && ` · ${number(at / shaft)} times a turn`, ` · ${number(Math.abs(over), 0)} dB ${over < 0 ? "under" : "over"} healthy`);
  }
  const named = marks.filter((mark) => mark.harmonic === 1);
  const key = (kind, text) => h("span", h(`i.key.${kind}`), text);
  return card(
    title,
    chart({
      label: `${title}, over the healthy one. The findings give the same in words.`,
      x: { ...x, range: [curves.hertz[0], curves.hertz.at(-1)], text: hertz },
      y: { range, ticks: ticks(...range, 5), text: (tick) => `${tick} dB`.replace("-", "−") },
      lines: [
        { kind: "usual", xs: curves.hertz, ys: curves.normal },
        { kind: "heard", xs: curves.hertz, ys: curves.heard },
      ],
      marks: marks.map(({ name, harmonic, hertz: at }) => ({ kind: MARKS[name][0] + (harmonic > 1 ? ".faint" : ""), at, text: harmonic === 1 && MARKS[name][1] })),
      onpoint,
    }),
    h("div.legend", key("heard", "This sound"), key("usual", "Healthy"), named.map(({ name, hertz: at }) => h("span", h(`b.${MARKS[name][0]}`, MARKS[name][1]), ` ${capital(name)} ${hertz(at)}`))),
    readout,
  );
}

export function spectra(plots) {
  if (!plots) return null;
  const { spectrum, envelope, band, marks } = plots;
  const shaft = marks.find((mark) => mark.name === "shaft")?.hertz;
  const low = marks.filter((mark) => mark.name === "shaft" || mark.harmonic === 1);
  return h(
    "div.columns.spectra",
    panel("Spectrum", "Tones stand out as peaks, and hiss as a raised stretch.", spectrum, { warp: Math.log, ticks: [30, 100, 300, 1000, 3000, 10000] }, null, low, shaft),
    panel("Envelope spectrum", `How often the sound from ${hertz(band[0])} to ${hertz(band[1])} pulses. Impacts make evenly spaced peaks.`, envelope, { ticks: ticks(1, envelope.hertz.at(-1), 5) }, 0, marks, shaft),
  );
}
