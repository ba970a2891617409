// Who is told of what, and whether that works.

import { all, get, latest, send } from "../../api.js";
import { plural, sentence, time } from "../../format.js";
import { shownOnce } from "../../parts/secret.js";
import { card, fill, h, live } from "../../ui/dom.js";
import { button, checks, field, form, formDialog } from "../../ui/form.js";
import { actions, growing, table } from "../../ui/table.js";
import { badge, plain } from "../../words.js";

function condition(hook) {
  if (hook.state !== "failing") return [badge(hook.state), hook.delivered_at && h("small", `Last reached ${time(hook.delivered_at)}`)];
  const waiting = hook.waiting > 0 && ` ${plural(hook.waiting, "message")} waiting; next try ${time(hook.retry_at)}.`;
  return [badge(hook.state), h("small", `Since ${time(hook.failing_since)}. `, sentence(plain(hook.error)), waiting)];
}

export async function recipients() {
  const [kinds, machines] = await Promise.all([get("/event-kinds"), all("/machines")]);
  const usual = kinds.filter((row) => row.default).map((row) => row.kind);
  const made = h("div");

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
      h("div.fields", checks("Tell it when", "kinds", kinds.map((row) => [row.kind, plain(row.text)]), hook?.kinds ?? usual), checks("Only of these machines", "machines", machines.map((row) => row.name), hook?.machines ?? [], "With none ticked, it hears of all.")),
    ),
  ];
  const body = ({ url, machines = [], ...rest }) => ({ ...rest, ...(url && { url }), machines: machines.length ? machines : null });

  async function add(values, entered) {
    const hook = await send("POST", "/admin/hooks", body(values));
    fill(made, hook.kind === "webhook" && shownOnce(`Messages to ${hook.name} are signed with this secret.`, hook.secret));
    entered.reset();
  }

  function controls(hook) {
    const path = `/admin/hooks/${hook.id}`;
    return actions(
      hook.state === "failing" && hook.waiting > 0 && button("Retry now", () => send("POST", `${path}/retry`), { kind: "primary" }),
      button("Send a test", async () => (await send("POST", `${path}/test`)) && "A test is on its way."),
      button("Edit", () => formDialog(`Edit ${hook.name}`, "Save", async (values) => (await send("PATCH", path, body(values))) && "Saved.", fields(hook))),
      button("Remove", () => send("DELETE", path), { kind: "danger", confirm: `“${hook.name}” is told of nothing more.` }),
    );
  }

  const scope = (hook) => [hook.machines?.join(", ") ?? "All machines", h("small", `${hook.kinds.length} of ${kinds.length} kinds of event`)];
  const list = live((hooks) =>
    table(["Recipient", "State", "Hears of", ""], hooks.map((hook) => [[h("b", hook.name), h("small", hook.url)], condition(hook), scope(hook), controls(hook)]), "Nobody is notified yet."),
  );
  const deliveries = growing(
    (limit) => latest("/admin/deliveries", limit),
    (rows, names) => table(["When", "State", "To", "Message"], rows.map((row) => [time(row.created_at), badge(row.state), names[row.hook_id], [plain(row.event.text), row.error && h("small", plain(row.error))]]), "None yet."),
    8,
  );
  return {
    node: h("div", card("Recipients", list), card("Add a recipient", form("Add recipient", add, fields()), made), card("Latest messages", deliveries.node)),
    async refresh() {
      const hooks = await all("/admin/hooks");
      list.show(hooks);
      await deliveries.refresh(Object.fromEntries(hooks.map((hook) => [hook.id, hook.name])));
    },
  };
}
