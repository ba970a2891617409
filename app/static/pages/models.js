import { all, download, get, latest, send, session } from "../api.js";
import { button, card, field, fill, form, h, heading, live, route, select, table } from "../dom.js";
import { badge, percent, plural, time } from "../format.js";
import { lossCurve, study, trainingProgress } from "./trainings.js";

const LISTED = 12;

const mean = (values) => (values.length ? values.reduce((sum, value) => sum + value) / values.length : null);

function summary({ manifest }) {
  const sections = Object.values(manifest.sections);
  const domains = sections.flatMap((entry) => Object.values(entry.domains));
  return {
    data: `${plural(domains.reduce((sum, domain) => sum + domain.clips, 0), "clip")}, ${plural(sections.length, "section")}`,
    falseAlarms: mean(domains.map((domain) => domain.false_alarms).filter((share) => share != null)),
    recall: mean(sections.filter((entry) => entry.faults).map((entry) => entry.faults.recall)),
    preset: manifest.settings.preset,
    skipped: manifest.skipped,
  };
}

/** Each setting may be left empty, for the default that suits the worker's device. */
function trainForm(type, recipes) {
  const [about, inputs] = [h("small.muted"), h("div.fields.pair")];
  function describe(name) {
    const recipe = recipes.find((row) => row.name === name);
    fill(about, recipe.description);
    fill(inputs, Object.entries(recipe.settings).map(([setting, schema]) => {
      const input = schema.enum ? select({ name: `set.${setting}` }, [["", "Default"], ...schema.enum]) : h("input", { name: `set.${setting}`, placeholder: "Default" });
      return field(setting, input, schema.description);
    }));
  }
  function parsed(text) {
    try {
      return JSON.parse(text);
    } catch {
      return text;
    }
  }
  async function submit({ recipe, serve, ...values }) {
    const settings = Object.entries(values).filter(([, text]) => text.trim()).map(([name, text]) => [name.slice(4), parsed(text.trim())]);
    await send("POST", "/admin/trainings", { machine_type: type, recipe, serve: serve === "yes", settings: Object.fromEntries(settings) });
  }
  describe(recipes[0].name);
  return form(
    "Train",
    submit,
    field("Recipe", [select({ name: "recipe", onchange: (event) => describe(event.target.value) }, recipes.map((row) => row.name)), about]),
    field("When it is ready", select({ name: "serve" }, [["yes", "Serve it"], ["no", "Keep it as a candidate"]])),
    h("details", h("summary", "Settings"), inputs),
  );
}

function divisionForm() {
  function submit({ basis, sections }) {
    const names = sections.split(",").map((name) => name.trim()).filter(Boolean);
    return send("POST", "/admin/divisions", { basis, validation_sections: names });
  }
  const bases = [["accuracy", "Telling sections apart"], ["source", "Faults, source domain"], ["target", "Faults, target domain"]];
  return h(
    "details",
    h("summary", "Start a division"),
    h("p.muted", "It trains outlier-exposure for every type, finds which types help each other, and serves the results."),
    form("Divide", submit, field("Judge by", select({ name: "basis" }, bases)), field("Sections whose faults choose", h("input", { name: "sections", placeholder: "00, 01" }))),
  );
}

export async function models(_, chosen) {
  const [types, recipes] = await Promise.all([all("/machine-types"), get("/recipes")]);
  if (!types.length) throw new Error("There is no machine yet. Add one under Set-up.");
  const type = chosen ?? types[0].name;
  const admin = session.may("admin");
  const summaries = new Map(); // models never change, so each is fetched once

  const activity = live((trainings) => {
    const [last] = trainings;
    const active = trainings.filter((training) => !training.finished_at).reverse();
    if (active.length) return active.map((training) => [trainingProgress(training), lossCurve(training.losses)]);
    if (!last) return h("p.muted", "This type has not been trained yet.");
    return [
      h("p", badge(last.state), ` ${last.kind === "refit" ? "Refit" : last.recipe}, ${time(last.finished_at)}`),
      last.error && h("p.note.problem", last.error),
      lossCurve(trainings.find((training) => training.losses.length)?.losses ?? []),
      admin && trainings.some((training) => training.model_id) && h("p", button("Refit to today's clips", () => send("POST", "/admin/refits", { machine_type: type }))),
    ];
  });
  const versions = live((rows) => {
    const serving = rows.find((model) => model.serving);
    const actions = (model) => [
      admin && !model.serving && button(model.version < serving?.version ? "Roll back" : "Promote", () => send("POST", `/admin/models/${model.id}/promote`)),
      admin && !model.serving && serving && button("Compare", () => send("POST", "/admin/comparisons", { model_id: model.id })),
      button("Download", () => download(`/models/${model.id}/bundle`, `model-${model.id}.zip`)),
    ];
    const lines = rows.map((model) => {
      const { data, falseAlarms, recall, preset } = summaries.get(model.id);
      return [[h("b", `Model ${model.id} `), model.serving && badge("serving")], `${model.recipe}${preset ? ` (${preset})` : ""}`, time(model.created_at), data, percent(falseAlarms), percent(recall), h("div.row", actions(model))];
    });
    const skipped = Object.entries(summaries.get(serving?.id)?.skipped ?? {}).map(([section, cause]) => h("p.note", `${section} has no fit: it has ${cause}.`));
    return [table(["Version", "Recipe", "Made", "Normal sound", "False alarms", "Faults found", ""], lines, "None yet."), skipped];
  });
  const studies = live((rows) => (rows.length ? rows.map(study) : h("p.muted", "Comparisons, selections and divisions show here.")));

  const menu = select({ "aria-label": "Machine type", onchange: (event) => (location.hash = route(["models", event.target.value])) }, types.map((row) => row.name), type);
  return {
    title: "Models",
    node: h(
      "div",
      heading("Training and models", "Each machine type has one serving model.", menu),
      h("div.columns", admin && card("Train", trainForm(type, recipes)), card("Progress", activity)),
      card("Versions", versions, h("p.muted", "A version that is promoted or rolled back to is fitted to today's normal clips. To undo a wrong label, change the label and refit.")),
      card("Studies", studies, admin && divisionForm()),
    ),
    async refresh() {
      const which = { machine_type: type };
      const [trainings, rows, found, kind] = await Promise.all([
        latest("/admin/trainings", LISTED, which),
        latest("/models", LISTED, which),
        latest("/admin/studies", LISTED),
        get(`/machine-types/${encodeURIComponent(type)}`),
      ]);
      if (kind.model_id && !rows.some((model) => model.id === kind.model_id)) rows.push(await get(`/models/${kind.model_id}`));
      for (const { id } of rows) if (!summaries.has(id)) summaries.set(id, summary(await get(`/models/${id}`)));
      activity.show(trainings);
      versions.show(rows);
      studies.show(found.filter((row) => row.machine_types.includes(type)).slice(0, 3));
    },
  };
}
