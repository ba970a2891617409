import { all, send, session } from "../../api.js";
import { time } from "../../format.js";
import { shownOnce } from "../../parts/secret.js";
import { card, compose, fill, h, live } from "../../ui/dom.js";
import { button, field, form, select } from "../../ui/form.js";
import { actions, table } from "../../ui/table.js";
import { capital } from "../../words.js";
import { people } from "./people.js";

const ROLES = [["device", "Device: only sends clips"], ["viewer", "Viewer: only looks"], ["operator", "Operator: handles alarms and clips"], ["admin", "Admin: everything"]];

export async function keys() {
  const machines = (await all("/machines")).map((machine) => machine.name);
  const made = h("div");
  const revoke = (key) => button("Revoke", () => send("DELETE", `/admin/keys/${key.id}`), { kind: "danger", confirm: `Whoever uses the key “${key.name}” is shut out at once.` });
  const list = live((rows) =>
    table(["Name", "Role", "Machine", "Made", ""], rows.map((key) => [[key.name, h("small", `key ${key.id}`)], capital(key.role), key.machine ?? "Any", time(key.created_at), actions(revoke(key))]), "There is only the admin key."),
  );
  const tie = field("Its machine", select({ name: "machine" }, [["", "Any"], ...machines]));
  async function add({ name, role, machine }, entered) {
    const { key } = await send("POST", "/admin/keys", { name, role, machine: role === "device" ? machine : null });
    fill(made, shownOnce(`This is the key for ${name}.`, key));
    entered.elements.name.value = "";
  }
  const fields = [
    field("Key name", h("input", { name: "name", required: true, maxlength: 100, autocomplete: "off" }), "The log shows it, so give each holder their own."),
    field("Role", select({ name: "role", onchange: ({ target }) => (tie.hidden = target.value !== "device") }, ROLES)),
    tie,
  ];
  const own = { node: card("Keys", list, h("div.inline", form("Add key", add, fields)), made), refresh: async () => list.show(await all("/admin/keys")) };
  return compose("People and keys", session.login ? [people(), own] : [own, people()]);
}
