// What a vibration section must be told about its files and its machine, with a preview of one file.

import { get, scoreFile, send } from "../api.js";
import { iso, number, time } from "../format.js";
import { ask } from "../ui/dialog.js";
import { card, h, live, muted, note, route } from "../ui/dom.js";
import { field, form, numeric, select, values } from "../ui/form.js";
import { explain } from "../ui/problem.js";
import { table } from "../ui/table.js";
import { dropZone } from "../ui/upload.js";
import { plain } from "../words.js";
import { indicatorTable, severity, zoneBadge } from "./figures.js";

const UNITS = { accelerometer: ["g", "mg", "m/s²", "cm/s²", "mm/s²", "in/s²", "ft/s²"], velocity: ["mm/s", "m/s", "cm/s", "μm/s", "in/s"] };
const MACHINES = [
  ["", "No limits"],
  ["2 rigid", "15 to 300 kW, on a rigid base"],
  ["2 flexible", "15 to 300 kW, on a flexible base"],
  ["1 rigid", "Above 300 kW, on a rigid base"],
  ["1 flexible", "Above 300 kW, on a flexible base"],
  ["own", "My own limits"],
];
const ASKED = { rate: "Fill in the sample rate.", columns: "Fill in the columns to read.", unit: "Choose the unit.", scale: "Fill in the scale, and choose the unit." };

function shownPreview(name, { columns, problem, needs, rate, seconds, indicators, zone }) {
  const heading = (column) => `${column.number}${column.name && `: ${column.name}`}${column.unit ? ` (${column.unit})` : ""}`;
  const rows = [0, 1, 2].map((row) => columns.map(({ first }) => (first[row] == null ? "–" : String(first[row]))));
  return [
    columns.length > 0 && h("div", { style: { overflowX: "auto" } }, table(columns.map(heading), rows)),
    problem
      ? note(`${plain(problem)} ${ASKED[needs] ?? ""}`, needs ? "warn" : "bad")
      : [h("p", h("b", name), ` reads as ${number(seconds)} s at ${rate.toLocaleString()} Hz. `, zoneBadge(zone)), indicatorTable(indicators), [...new Set(indicators.map((axis) => axis.warning))].map((warning) => note(warning, "warn"))],
  ];
}

/** Gives { node, refresh }. It shows what is saved when it opens, and is then the user's. */
export function sensorCard(path, section) {
  const { kind, unit, scale, rate, columns } = section.sensor;
  const limits = section.velocity_limits;
  const shown = live(shownPreview);
  shown.role = "status";
  const fileFields = h(
    "div.fields.pair",
    { onchange: look },
    field("Unit", select({ name: "unit" }, [["", "The files say"], ...UNITS[kind]], unit ?? ""), "Of a file's numbers times the scale."),
    field("Scale", numeric("scale", { placeholder: "1" }), "For volts or counts. At 100 mV/g, a file in volts has 10."),
    field("Sample rate, Hz", numeric("rate", { placeholder: "The files say" })),
    field("Columns", h("input", { name: "columns", value: columns, maxlength: 500, placeholder: "Those that hold vibration" }), "By name or number, with commas between."),
  );
  for (const [name, value] of Object.entries({ scale, rate })) fileFields.querySelector(`[name=${name}]`).value = value ?? ""; // with every digit

  const picker = h("input", { type: "file", onchange: look });
  let asked = 0;
  async function look() {
    const [file] = picker.files;
    if (!file) return;
    const own = ++asked;
    const found = await send("POST", `${path}/preview`, file, values(fileFields)).catch((error) => ({ columns: [], problem: explain(error) }));
    if (own === asked) shown.show(file.name, found);
  }

  const own = h("div.fields.pair", { hidden: !limits?.boundaries }, [..."BCD"].map((zone, index) => field(`Zone ${zone} from, mm/s`, numeric(zone, { required: true, value: limits?.boundaries?.[index] }))));
  const machine = select({ name: "machine", onchange: ({ target }) => (own.hidden = target.value !== "own") }, MACHINES, limits ? (limits.boundaries ? "own" : `${limits.group} ${limits.support}`) : "");
  const rpm = numeric("rpm", { value: section.rpm, placeholder: "Not known", oninput: () => (rpmEdited = true) });
  let rpmEdited = false;
  async function save(entered) {
    const [group, support] = entered.machine?.split(" ") ?? [];
    const velocityLimits = support ? { group: Number(group), support } : group ? { boundaries: [entered.B, entered.C, entered.D] } : null;
    await send("PATCH", path, { sensor: { kind, ...values(fileFields) }, velocity_limits: velocityLimits, ...(rpmEdited && { rpm: entered.rpm }) });
    rpmEdited = false;
    await look();
    return "Saved.";
  }
  return {
    node: card(
      kind === "velocity" ? "The velocity sensor" : "The accelerometer",
      form(
        "Save",
        save,
        field("Preview a file", picker, "CSV, text, MAT, UFF, TDMS or WAV. It is not stored."),
        shown,
        fileFields,
        h("div.fields.pair", field("Velocity limits", machine, "ISO 20816-3. Zone C is a warning, and zone D an alarm."), field("Usual speed, rpm", rpm, "It is needed to name an imbalance.")),
        own,
      ),
    ),
    refresh(current) {
      if (!rpmEdited && document.activeElement !== rpm) rpm.value = current.rpm ?? "";
    },
  };
}

/** From a date in its name, such as 2026-03-02 or 20260302_1430, or else from when it was saved. In local time. */
function recordedAt({ name, lastModified }) {
  const [, year, month, day, hour = 12, minute = 0, second = 0] = name.match(/(?<!\d)(20\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?([0-2]\d|3[01])(?:[-_T ]?([01]\d|2[0-3])[-_.:]?([0-5]\d)(?:[-_.:]?([0-5]\d))?)?(?!\d)/) ?? [];
  const named = year && new Date(year, month - 1, day, hour, minute, second);
  return { when: named || new Date(lastModified), isNamed: Boolean(named) };
}

/** Records that count: they go into the history, and may raise an alarm. */
export function routeCard(path, { machine, name }) {
  async function add(file) {
    const { when, isNamed } = recordedAt(file);
    const key = encodeURIComponent(`${when.getTime()} ${file.size} ${file.name}`).slice(0, 255); // so that a file dropped twice counts once
    const score = await scoreFile(path, file, key, { recorded_at: iso(Math.min(when, Date.now())) });
    const isJudged = score.status !== "learning";
    const warning = score.indicators?.find((axis) => axis.warning)?.warning;
    const text = [severity(score), ` · ${time(when)}${isNamed ? "" : " (when it was saved)"} `, isJudged ? plain(score.reason) : warning, " ", h("a", { href: route(["score", score.id]) }, "See it")];
    return { state: isJudged ? score.status : "added", text };
  }
  const unlimited = () => ask("Add them anyway", "No velocity limits are saved, so these records will get no zone and raise no alarm by it.", "primary");
  const prepare = async () => ((await get(path)).velocity_limits || (await unlimited()) ? add : null);
  return card(
    "Add a route's records",
    muted("Each is dated by its name, such as P-101 2026-03-02.csv. They need no model, and go into ", h("a", { href: route(["section", machine, name]) }, "the history"), "."),
    dropZone("Records for the history", prepare),
  );
}
