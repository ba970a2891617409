// Who is told of what, and whether that works.

import { all, get, latest, send } from "../../api.js";
import { distinct, plural, sentence, time } from "../../format.js";
import { shownOnce } from "../../parts/secret.js";
import { card, fill, h, live, muted, note } from "../../ui/dom.js";
import { button, check, checks, field, form, formDialog, numeric, select } from "../../ui/form.js";
import { actions, growing, table } from "../../ui/table.js";
import { badge, plain } from "../../words.js";

function condition(hook) {
  if (hook.state !== "failing") return [badge(hook.state), hook.delivered_at && h("small", `Last reached ${time(hook.delivered_at)}`)];
  const waiting = hook.waiting > 0 && ` ${plural(hook.waiting, "message")} waiting; next try ${time(hook.retry_at)}.`;
  return [badge(hook.state), h("small", `Since ${time(hook.failing_since)}. `, sentence(plain(hook.error)), waiting)];
}

const SEVERITIES = [["", "Any"], ["moderate", "Moderate"], ["high", "High"], ["severe", "Severe"]];

function headersOf(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  if (lines.some((line) => !line.includes(":"))) throw new Error("Write each header on a line of its own, as Name: value.");
  return Object.fromEntries(lines.map((line) => line.split(/:(.*)/s, 2).map((part) => part.trim())));
}

/** Ticking nothing never means the whole plant. A recipient whose machines are all gone keeps that choice. */
function body({ url, headers, drop_headers: drop, scope, machines = [], areas = [], ...rest }, hook) {
  const none = scope === "some" && !machines.length && !areas.length;
  if (none && !(hook?.machines?.length === 0 && !hook.areas)) throw new Error("Tick an area or a machine, or choose the whole plant.");
  const ticked = (names) => (scope === "some" && names.length ? names : null);
  return { ...rest, ...(url && { url }), ...((headers || drop) && { headers: headersOf(headers ?? "") }), ...(!none && { machines: ticked(machines), areas: ticked(areas) }) };
}

function heartbeat() {
  const save = (url) => send("PUT", "/admin/heartbeat", { url });
  const state = live(({ url, sent_at: sent, error }) => [
    url && h("p.row.spread", h("span", badge(error ? "failing" : sent ? "working" : "untried"), ` ${url}`, sent && h("small", ` Last sent ${time(sent)}`)), button("Stop the heartbeat", () => save(null), { kind: "danger", confirm: "Its monitor will take Stethos for dead." })),
    note(plain(error), "bad"),
  ]);
  async function set({ heartbeat: url }, entered) {
    await save(url);
    entered.reset();
  }
  const address = field("Heartbeat address", h("input", { name: "heartbeat", required: true, placeholder: "https://monitor.example/ping/…", autocomplete: "off" }));
  return { node: card("Heartbeat", muted("Stethos calls this address every minute while it works. A monitor there can tell you when the calls stop."), state, form("Set the heartbeat", set, address)), show: state.show };
}

export async function recipients() {
  const [kinds, machines] = await Promise.all([get("/event-kinds"), all("/machines")]);
  const usual = kinds.filter((row) => row.default).map((row) => row.kind);
  const areas = machines.map((row) => row.area).filter(Boolean);
  const made = h("div");
  const beat = heartbeat();

  function occasions(hook) {
    const node = checks("Tell it when", "kinds", kinds.map((row) => [row.kind, plain(row.text)]), hook?.kinds ?? usual);
    node.querySelector(".checks").style.maxHeight = "none"; // or the last kinds would be scrolled out of sight
    return node;
  }

  function places(hook) {
    const scope = select({ name: "scope" }, [["all", "The whole plant"], ["some", "Only the areas and machines that are ticked"]], hook?.machines || hook?.areas ? "some" : "all");
    const offered = distinct([...areas, ...(hook?.areas ?? [])]);
    const ticks = [offered.length > 0 && checks("Areas", "areas", offered, hook?.areas ?? []), checks("Machines", "machines", machines.map((row) => row.name), hook?.machines ?? [])];
    return [field("It hears of", scope), h("div.fields", { oninput: () => (scope.value = "some") }, ticks)];
  }

  const fields = (hook) => [
    h(
      "div.fields.pair",
      field("Recipient", h("input", { name: "name", required: true, maxlength: 100, value: hook?.name, autocomplete: "off" })),
      field("Address", h("input", { name: "url", required: !hook, placeholder: hook?.url, autocomplete: "off" }), hook ? "Leave it empty to keep it." : "A webhook, or an Apprise address such as mailtos://user:password@host"),
    ),
    h(
      "details",
      { open: Boolean(hook) },
      h("summary", "Choose events and machines"),
      h(
        "div.fields",
        occasions(hook),
        h(
          "div.fields.pair",
          field("Least severity", select({ name: "least_severity" }, SEVERITIES, hook?.least_severity ?? ""), "It is told of an alarm once that is as severe."),
          field("Minutes unacknowledged", numeric("unacknowledged_minutes", { value: hook?.unacknowledged_minutes, placeholder: "Tell it at once" }), "It is told of an alarm only if nobody acknowledges that in time. Other events come at once."),
        ),
        places(hook),
      ),
    ),
    h(
      "details",
      h("summary", "A webhook's own headers"),
      h(
        "div.fields",
        field("Headers", h("textarea", { name: "headers", rows: 2, placeholder: "Authorization: Bearer …", autocomplete: "off", spellcheck: "false" }), "One on each line. They are never shown again, and are dropped if the address moves to another server."),
        hook?.header_names.length > 0 && check(`Remove ${hook.header_names.join(", ")}`, { name: "drop_headers" }, "They stay unless you tick this or enter others."),
      ),
    ),
  ];
  const showSecret = (hook) => fill(made, hook.kind === "webhook" && hook.secret && shownOnce(`Messages to ${hook.name} are signed with this secret.`, hook.secret)).scrollIntoView({ block: "nearest" });

  async function add(values, entered) {
    showSecret(await send("POST", "/admin/hooks", body(values)));
    entered.reset();
  }

  async function edit(hook, values) {
    const changed = await send("PATCH", `/admin/hooks/${hook.id}`, body(values, hook));
    if (changed.secret) showSecret(changed);
    return "Saved.";
  }

  function controls(hook) {
    const path = `/admin/hooks/${hook.id}`;
    return actions(
      hook.state === "failing" && hook.waiting > 0 && button("Retry now", () => send("POST", `${path}/retry`), { kind: "primary" }),
      button("Send a test", async () => (await send("POST", `${path}/test`)) && "A test is on its way."),
      button("Edit", () => formDialog(`Edit ${hook.name}`, "Save", (values) => edit(hook, values), fields(hook))),
      button("Remove", () => send("DELETE", path), { kind: "danger", confirm: `“${hook.name}” is told of nothing more.` }),
    );
  }

  function scope(hook) {
    const named = [...(hook.areas ?? []).map((area) => (areas.includes(area) ? area : `${area} (now empty)`)), ...(hook.machines ?? [])];
    const limits = [hook.least_severity && `alarms from ${hook.least_severity}`, hook.unacknowledged_minutes && `unacknowledged for ${plural(hook.unacknowledged_minutes, "minute")}`];
    const where = hook.machines || hook.areas ? named.join(", ") || "No machine: its own were deleted" : "All machines";
    return [where, h("small", [`${hook.kinds.length} of ${kinds.length} kinds of event`, ...limits].filter(Boolean).join(", "))];
  }
  const list = live((hooks) =>
    table(["Recipient", "State", "Hears of", ""], hooks.map((hook) => [[h("b", hook.name), h("small", hook.url)], condition(hook), scope(hook), controls(hook)]), "Nobody is notified yet."),
  );
  const deliveries = growing(
    (limit) => latest("/admin/deliveries", limit),
    (rows, names) => table(["When", "State", "To", "Message"], rows.map((row) => [time(row.created_at), badge(row.state), names[row.hook_id], [plain(row.event.text), row.error && h("small", plain(row.error))]]), "None yet."),
    8,
  );
  return {
    node: h("div", card("Recipients", list), card("Add a recipient", form("Add recipient", add, fields()), made), beat.node, card("Latest messages", deliveries.node)),
    async refresh() {
      const hooks = await all("/admin/hooks");
      list.show(hooks);
      beat.show(await get("/admin/heartbeat"));
      await deliveries.refresh(Object.fromEntries(hooks.map((hook) => [hook.id, hook.name])));
    },
  };
}
