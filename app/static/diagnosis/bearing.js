// A section's bearings: their defect frequencies from a catalogue or an earlier entry, or worked out from the geometry.

import { get, send } from "../api.js";
import { number } from "../format.js";
import { fill, h, live, muted, note, segmented } from "../ui/dom.js";
import { button, field, form, numeric, suggested, values } from "../ui/form.js";
import { capital } from "../words.js";

const WAYS = [
  ["frequencies", "From a catalogue"],
  ["geometry", "From its geometry"],
];

/** In multiples of the shaft's speed. A rolling element strikes both races in each spin. */
function defectFrequencies({ count: elements, element, pitch, angle }) {
  if (element >= pitch) throw new Error("The pitch diameter, through the rolling elements' centres, must be the larger of the two.");
  if (elements * element > Math.PI * pitch) throw new Error("So many elements of that size do not fit round that pitch diameter. Count one row only, and use one unit for both.");
  const ratio = (element / pitch) * Math.cos(((angle ?? 0) * Math.PI) / 180);
  const orders = { outer: (elements / 2) * (1 - ratio), inner: (elements / 2) * (1 + ratio), ball: (pitch / element) * (1 - ratio ** 2) };
  return Object.fromEntries(Object.entries(orders).map(([part, order]) => [part, +order.toFixed(3)]));
}

/** A slip of the hand here would name the wrong part later. The races' frequencies add up to the number of elements. */
function doubt({ outer, inner, ball }) {
  if (outer >= inner) return "The inner race's frequency is normally the higher. Are the two swapped?";
  if (Math.abs(outer + inner - Math.round(outer + inner)) > 0.15 || outer + inner > 100) return "The races' frequencies should add up to the number of rolling elements. If yours are in Hz, enter them again with the speed that they are for.";
  const ratio = (inner - outer) / (inner + outer);
  return ball < (0.6 * (1 - ratio ** 2)) / ratio && "The rolling element's figure looks like its spin frequency. If so, enter twice that.";
}

const inWords = ({ outer, inner, ball }) => `outer race ${number(outer, 3)}, inner race ${number(inner, 3)} and rolling element ${number(ball, 3)} times a turn`;

export const bearingInWords = (bearing) => `${bearing.part_number ?? "Bearing"}${bearing.ratio ? ` at ${bearing.ratio} times the speed` : ""}: ${inWords(bearing)}`;

export function bearingForm(path, section) {
  let bearings = [section.bearing, ...(section.bearings ?? [])].filter(Boolean);
  let edited = 0; // the place of the one that the form holds; past the last, it adds one
  let known = [];

  const line = (bearing, place) => [
    h("p.row.spread", h(place === edited ? "b" : "span", `${bearingInWords(bearing)}.`), h("span.row", place !== edited && button("Change", () => edit(place)), button("Remove", () => save(bearings.toSpliced(place, 1), 0, "The bearing is removed.")))),
    note(doubt(bearing), "warn"),
  ];
  const saved = live((now) => (now.length ? [now.map(line), edited < now.length ? h("p", button("Add another bearing", () => edit(now.length))) : h("h3", "Another bearing")] : muted("With these and the shaft's speed, a diagnosis can name the damaged part.")));
  const write = (bearing, names) => names.forEach((name) => (node.querySelector(`[name=${name}]`).value = bearing?.[name] ?? ""));
  function edit(place) {
    saved.show(bearings, (edited = place));
    write(bearings[place], ["part_number", "ratio", "outer", "inner", "ball", "at_rpm"]);
  }
  async function save(next, place, message) {
    const stored = await send("PATCH", path, { bearing: next[0] ?? null, bearings: next.length > 1 ? next.slice(1) : null });
    bearings = [stored.bearing, ...(stored.bearings ?? [])].filter(Boolean);
    edit(place);
    return message;
  }
  function enter(orders) {
    const { part_number, ratio } = values(common);
    return save(bearings.toSpliced(edited, 1, { ...orders, part_number, ratio: ratio ?? 1 }), edited, "The bearing is saved.");
  }

  function recall({ target }) {
    const bearing = known.find(({ part_number }) => part_number.toLowerCase() === target.value.trim().toLowerCase());
    if (!bearing) return;
    write(bearing, ["outer", "inner", "ball", "at_rpm"]);
    choose("frequencies");
  }
  const partNumber = suggested({ name: "part_number", placeholder: "Such as: 6205", oninput: recall });
  get("/bearings").then(
    (found) => partNumber.offer((known = found).map((bearing) => bearing.part_number)),
    () => {}, // it only saves typing
  );
  const common = h(
    "div.fields.pair",
    field("Part number", partNumber, "One that was entered before brings its frequencies."),
    field("Its shaft's speed over the section's", numeric("ratio", { placeholder: "1" }), "For a bearing behind a gear or a belt."),
  );

  const needed = (name, attributes) => numeric(name, { required: true, min: 0.001, ...attributes });
  const preview = h("p.readout.muted", { role: "status" });
  const forms = {
    frequencies: form(
      "Save the bearing",
      ({ at_rpm: rpm, ...given }) => enter(Object.fromEntries(Object.entries(given).map(([part, value]) => [part, rpm ? +((60 * value) / rpm).toFixed(3) : value]))),
      h(
        "div.fields.pair",
        field("Outer race (BPFO)", needed("outer"), "In multiples of its shaft's speed."),
        field("Inner race (BPFI)", needed("inner")),
        field("Rolling element", needed("ball"), "Twice the spin frequency (2 × BSF)."),
        field("If they are in Hz: at what rpm?", numeric("at_rpm")),
      ),
    ),
    geometry: form(
      "Work out and save",
      (geometry) => enter(defectFrequencies(geometry)),
      h(
        "div.fields.pair",
        field("Rolling elements in a row", needed("count", { min: 3, max: 300, step: 1 })),
        field("Contact angle, degrees", numeric("angle", { max: 90, placeholder: "0" })),
        field("Element diameter", needed("element")),
        field("Pitch diameter", needed("pitch"), "In the same unit; about midway between bore and outside."),
      ),
      preview,
    ),
  };
  forms.geometry.addEventListener("input", () => {
    try {
      fill(preview, forms.geometry.checkValidity() && `${capital(inWords(defectFrequencies(values(forms.geometry))))}.`);
    } catch {
      fill(preview); // half typed; saving says what is wrong
    }
  });
  const chooser = live((way) => segmented(WAYS, way, choose), "div.filters");
  function choose(way) {
    chooser.show(way);
    for (const [name, shown] of Object.entries(forms)) shown.hidden = name !== way;
  }
  const node = h("div", saved, h("div.filters", common), chooser, Object.values(forms));
  choose("frequencies");
  edit(0);
  return node;
}
