import { h } from "../ui/dom.js";
import { hertz } from "../format.js";
import { ramp } from "./colours.js";

const HEAT = [[8, 6, 28], [66, 15, 110], [160, 44, 105], [234, 104, 48], [252, 240, 170]];

export const unpacked = (data) => ({ ...data, levels: Uint8Array.from(atob(data.levels), (letter) => letter.charCodeAt(0)) });

/** One colour scale for all, so that clips can be compared by eye. */
export function sharedRange(pictures) {
  const sorted = pictures.map((picture) => picture.levels.toSorted());
  const at = (share) => sorted.map((levels) => levels[Math.floor(share * (levels.length - 1))]);
  return [Math.min(...at(0.02)), Math.max(...at(0.9995)) + 1];
}

export function spectrogram({ levels, columns, seconds, hertz: rows }, [low, high], { bands = [], moments = [] } = {}) {
  const canvas = h("canvas", { width: columns, height: rows.length, role: "img", "aria-label": "Spectrogram" });
  const image = new ImageData(columns, rows.length);
  const palette = Array.from({ length: 256 }, (_, level) => [...ramp(HEAT, (level - low) / (high - low)), 255]);
  levels.forEach((level, cell) => image.data.set(palette[level], 4 * ((rows.length - 1 - Math.floor(cell / columns)) * columns + (cell % columns))));
  canvas.getContext("2d").putImageData(image, 0, 0);

  const up = (frequency) => (100 * rows.filter((row) => row < frequency).length) / rows.length;
  const across = (second) => (100 * second) / seconds;
  const ticks = [250, 1000, 2000, 4000, 7000, 14000, 30000].filter((tick) => tick < rows.at(-1));
  return h(
    "div.spectrogram",
    h(
      "div.picture",
      canvas,
      ticks.map((tick) => h("span.tick", { style: { bottom: `${up(tick)}%` } }, hertz(tick))),
      bands.map((band) => h("span.band", { style: { bottom: `${up(band.low)}%`, top: `${100 - up(band.high)}%` } })),
      moments.map((moment) => h("span.moment", { style: { left: `${across(moment.start)}%`, right: `${100 - across(moment.end)}%` } })),
    ),
    h("div.span", h("span", "0 s"), h("span", `${seconds.toFixed(1)} s`)),
  );
}
