// From an empty install to a first score.

import { all, get, latest, sectionPath, send, session } from "../api.js";
import { button, card, check, field, form, h, heading, live, route, select } from "../dom.js";
import { badge, number, plural, sectionLink } from "../format.js";
import { trainingProgress } from "./trainings.js";

const FEWEST = 5;
const COUNTED = 200;
// Checked here too, since a machine would stay if only its section were refused.
const NAME = { pattern: String.raw`(?!\s*\.{0,2}\s*$)[^\/\t]+`, title: "A name that is not blank, and has no slash" };
const KINDS = { normal: "Healthy and running", off: "Switched off", anomaly: "Faulty" };

const step = (count, title, ...content) => card([h("span.step", count), title], content);

/** Takes dropped or chosen files, sends them one by one, and lists a result for each. `uploader` reads its choices at the drop. */
function dropZone(label, uploader) {
  const [bar, results] = [h("progress", { hidden: true, "aria-label": "Upload" }), h("ul.results")];
  let queue = Promise.resolve();
  function take(files) {
    const upload = uploader();
    Object.assign(bar, { max: bar.hidden ? files.length : bar.max + files.length, value: bar.hidden ? 0 : bar.value, hidden: !files.length && bar.hidden });
    for (const file of files) {
      queue = queue.then(async () => {
        const result = await upload(file).catch((error) => [badge("refused"), ` ${error.message}`]);
        results.prepend(h("li", h("b", file.name), " ", result));
        bar.hidden = ++bar.value >= bar.max;
      });
    }
  }
  function onchange({ target }) {
    take([...target.files]);
    target.value = "";
  }
  function ondrop(event) {
    event.preventDefault();
    take([...event.dataTransfer.files]);
  }
  const input = h("input", { type: "file", multiple: true, accept: "audio/*,.wav,.flac", "aria-label": label, onchange });
  return [h("label.drop", { ondrop, ondragover: (event) => event.preventDefault() }, input, h("b", label), h("span.muted", "Drop WAV or FLAC files here, or click to choose")), bar, results];
}

export async function setup({ machine, section }) {
  if (!session.may("operator")) throw new Error("Adding machines and clips takes an operator or admin key.");
  return machine && section ? teach(machine, section) : addMachine();
}

async function addMachine() {
  const [machines, sections] = await Promise.all([all("/machines"), all("/sections")]);
  async function submit(values) {
    const [name, type, section] = [values.machine, values.type, values.section].map((text) => text.trim());
    const known = machines.find((machine) => machine.name === name);
    if (known && known.type !== type) throw new Error(`${name} is of type ${known.type}. Use that type, or another name.`);
    if (!known) machines.push(await send("POST", "/machines", { name, type }));
    await send("POST", `/machines/${encodeURIComponent(name)}/sections`, { name: section, self_learning: "self_learning" in values });
    location.hash = route(["setup"], { machine: name, section });
  }
  const text = (name, placeholder, known = []) => [
    h("input", { name, placeholder, required: true, maxlength: 100, ...NAME, list: `known-${name}`, autocomplete: "off" }),
    h("datalist", { id: `known-${name}` }, [...new Set(known)].map((value) => h("option", { value }))),
  ];
  const choose = ({ target }) => target.value && (location.hash = target.value);
  const existing = sections.map((row) => [route(["setup"], { machine: row.machine, section: row.name }), `${row.machine} / ${row.name}`]);
  return {
    title: "Set-up",
    node: h(
      "div.narrow",
      heading("Set-up", "Add a machine, give it healthy sound, train, and try a clip."),
      step(
        1,
        "Add a machine",
        form(
          "Add",
          submit,
          field("Machine", text("machine", "P-101", machines.map((row) => row.name))),
          field("Type", text("type", "pump", machines.map((row) => row.type)), "Machines of one type share what they learn."),
          field("Listening point", text("section", "motor end"), "One for each microphone."),
          check("Learn by itself, from the first 7 days of clips", { name: "self_learning" }),
        ),
      ),
      existing.length > 0 && card("Or go on with a section", select({ "aria-label": "Section", onchange: choose }, [["", "Choose…"], ...existing])),
    ),
  };
}

async function teach(machine, name) {
  const path = sectionPath(machine, name);
  const { machine_type: type } = await get(path);
  const domain = h("input", { value: "source", maxlength: 100 });
  const label = select({}, Object.entries(KINDS));

  const addClip = (facts) => async (file) => {
    const clip = await send("POST", `${path}/clips`, file, { name: file.name, ...facts });
    return [badge(clip.duplicate ? "already here" : "added"), ` ${number(clip.seconds, 1)} s · ${KINDS[clip.label]} · ${clip.domain}`];
  };
  const addClips = () => addClip({ label: label.value, domain: domain.value.trim() });
  async function scoreClip(file) {
    const verdict = await send("POST", `${path}/scores`, file, { name: file.name });
    return [badge(verdict.status), " ", verdict.reason ?? `score ${number(verdict.score)}`, " ", h("a", { href: route(["score", verdict.id]) }, "See and hear")];
  }

  const count = live((clips) => `${plural(clips, "normal clip")}${clips >= COUNTED ? " or more" : ""} so far. It takes ${FEWEST}; 20 or more from different times give a firm threshold.`, "p.muted");
  const start = (route) => () => send("POST", route, { machine_type: type });
  const training = live((enough, typeHasModel, fitted, last) => {
    if (last && !last.finished_at) return trainingProgress(last);
    return [
      last?.state === "failed" && h("p.note.problem", last.error),
      fitted && h("p", badge("ready"), " This section has a model."),
      !session.may("admin")
        ? h("p.muted", "Training takes an admin key.")
        : enough
          ? h("div.row", typeHasModel && button("Take up the new clips", start("/admin/refits"), { kind: "primary" }), button(typeHasModel ? "Train anew" : "Train", start("/admin/trainings"), { kind: typeHasModel ? "plain" : "primary" }))
          : h("p.muted", `Add at least ${FEWEST} normal clips first.`),
    ];
  });
  const command = `curl --data-binary @clip.wav -H "Authorization: Bearer KEY" \\\n  '${location.origin}/api/v1${path.replaceAll("'", "%27")}/scores'`;

  return {
    title: "Set-up",
    node: h(
      "div.narrow",
      heading("Set-up", [sectionLink(machine, name), ` · ${type}`], h("a.button", { href: "#/setup" }, "Add another")),
      step(2, "Give it healthy sound", h("div.fields.pair", field("The machine was", label), field("Operating condition", domain, "Name another for a rare one, such as winter.")), dropZone("Recordings to learn from", addClips), count),
      step(3, "Train", training),
      step(4, "Score a clip", dropZone("Recordings to judge", () => scoreClip), h("p.muted", "A recorder sends its clips like this, with a device key from Settings:"), h("pre", command)),
    ),
    async refresh() {
      const [section, kind, clips, [last]] = await Promise.all([
        get(path),
        get(`/machine-types/${encodeURIComponent(type)}`),
        latest(`${path}/clips`, COUNTED, { label: "normal", test: false }),
        latest("/admin/trainings", 1, { machine_type: type }),
      ]);
      const normal = clips.filter((clip) => clip.baseline === section.baseline).length;
      count.show(normal);
      training.show(normal >= FEWEST, Boolean(kind.model_id), Boolean(section.model_id), last);
    },
  };
}
