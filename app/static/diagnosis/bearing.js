// A section's bearing: its defect frequencies from a catalogue, or worked out from its geometry.

import { send } from "../api.js";
import { number } from "../format.js";
import { fill, h, live, muted, note, segmented } from "../ui/dom.js";
import { button, field, form, numeric, values } from "../ui/form.js";

const WAYS = [
  ["frequencies", "From a catalogue"],
  ["geometry", "From its geometry"],
];

/** In multiples of the shaft's speed. A rolling element strikes both races in each spin. */
function defectFrequencies({ elements, element, pitch, angle }) {
  if (element >= pitch) throw new Error("The pitch diameter, through the rolling elements' centres, must be the larger of the two.");
  if (elements * element > Math.PI * pitch) throw new Error("So many elements of that size do not fit round that pitch diameter. Count one row only, and use one unit for both.");
  const ratio = (element / pitch) * Math.cos(((angle ?? 0) * Math.PI) / 180);
  const orders = { outer: (elements / 2) * (1 - ratio), inner: (elements / 2) * (1 + ratio), ball: (pitch / element) * (1 - ratio ** 2) };
  return Object.fromEntries(Object.entries(orders).map(([part, order]) => [part, +order.toFixed(3)]));
}

/** A slip of the hand here would name the wrong part later. The races' frequencies add up to the number of elements. */
function doubt({ outer, inner, ball }) {
  if (outer >= inner) return "The inner race's frequency is normally the higher. Are the two swapped?";
  if (Math.abs(outer + inner - Math.round(outer + inner)) > 0.15 || outer + inner > 100) return "The races' frequencies should add up to the number of rolling elements. If yours are in Hz, divide them by the shaft's turns a second.";
  const ratio = (inner - outer) / (inner + outer);
  return ball < (0.6 * (1 - ratio ** 2)) / ratio && "The rolling element's figure looks like its spin frequency. If so, enter twice that.";
}

const inWords = ({ outer, inner, ball }) => `Outer race ${number(outer, 3)}, inner race ${number(inner, 3)} and rolling element ${number(ball, 3)} times a turn.`;

export function bearingForm(path, section) {
  let bearing = section.bearing;
  const saved = live((now) => (now ? [h("p.row.spread", h("b", inWords(now)), button("Remove", () => save(null))), note(doubt(now), "warn")] : muted("With these and the shaft's speed, a diagnosis can name the damaged part.")));
  async function save(next) {
    ({ bearing } = await send("PATCH", path, { bearing: next }));
    saved.show(bearing);
    for (const input of forms.frequencies.querySelectorAll("input")) input.value = bearing?.[input.name] ?? "";
    return bearing ? "The bearing is saved." : "The bearing is removed.";
  }
  const needed = (name, attributes) => numeric(name, { required: true, min: 0.001, ...attributes });
  const order = (name) => needed(name, { value: bearing?.[name] });
  const preview = h("p.readout.muted", { role: "status" });
  const forms = {
    frequencies: form(
      "Save the bearing",
      save,
      h("div.fields.pair", field("Outer race (BPFO)", order("outer"), "In multiples of the shaft's speed."), field("Inner race (BPFI)", order("inner")), field("Rolling element", order("ball"), "Twice the spin frequency (2 × BSF).")),
    ),
    geometry: form(
      "Work out and save",
      (geometry) => save(defectFrequencies(geometry)),
      h(
        "div.fields.pair",
        field("Rolling elements in a row", needed("elements", { min: 3, max: 500, step: 1 })),
        field("Contact angle, degrees", numeric("angle", { max: 90, placeholder: "0" })),
        field("Element diameter", needed("element")),
        field("Pitch diameter", needed("pitch"), "In the same unit; about midway between bore and outside."),
      ),
      preview,
    ),
  };
  forms.geometry.addEventListener("input", () => {
    try {
      fill(preview, forms.geometry.checkValidity() && inWords(defectFrequencies(values(forms.geometry))));
    } catch {
      fill(preview); // half typed; saving says what is wrong
    }
  });
  const chooser = live((way) => segmented(WAYS, way, choose), "div.filters");
  function choose(way) {
    chooser.show(way);
    for (const [name, node] of Object.entries(forms)) node.hidden = name !== way;
  }
  choose("frequencies");
  saved.show(bearing);
  return h("div", saved, chooser, Object.values(forms));
}
