import { all, get, latest, send, session } from "../api.js";
import { button, card, facts, field, fill, form, h, heading, live, select, table } from "../dom.js";
import { badge, bytes, plural, time } from "../format.js";

const ROLES = [["device", "Device: only uploads clips"], ["viewer", "Viewer: only looks"], ["operator", "Operator: handles alarms and clips"], ["admin", "Admin: everything"]];

const shownOnce = (title, secret) => h("p.note", `${title} Copy it now; it is not shown again. `, h("code.secret", secret));

function keys(machines) {
  const made = h("div");
  const revoke = (key) => button("Revoke", () => send("DELETE", `/admin/keys/${key.id}`), { kind: "danger", confirm: `Revoke the key “${key.name}”?` });
  const list = live((rows) => table(["Name", "Role", "Machine", "Made", ""], rows.map((key) => [key.name, key.role, key.machine ?? "Any", time(key.created_at), revoke(key)]), "There is only the admin key."));
  async function add({ name, role, machine }) {
    fill(made, shownOnce("The new key.", (await send("POST", "/admin/keys", { name: name.trim(), role, machine: machine || null })).key));
  }
  const fields = [
    field("Key name", h("input", { name: "name", required: true })),
    field("Role", select({ name: "role" }, ROLES)),
    field("For a device: its machine", select({ name: "machine" }, [["", "Any"], ...machines.map((machine) => machine.name)])),
  ];
  return { node: card("Keys", list, h("div.inline", form("Add key", add, fields)), made), refresh: async () => list.show(await all("/admin/keys")) };
}

function notifications() {
  const made = h("div");
  const actions = (hook) =>
    h("div.row", button("Send a test", () => send("POST", `/admin/hooks/${hook.id}/test`)), button("Remove", () => send("DELETE", `/admin/hooks/${hook.id}`), { kind: "danger", confirm: `Stop notifying “${hook.name}”?` }));
  const list = live((hooks, log) => [
    table(["Name", "Address", ""], hooks.map((hook) => [hook.name, hook.url, actions(hook)]), "Nobody is notified yet."),
    log.length > 0 && [
      h("h3", "Latest deliveries"),
      table(["Time", "To", "Message", "State"], log.map((row) => [time(row.created_at), hooks.find((hook) => hook.id === row.hook_id)?.name, row.event.text, [badge(row.state), " ", row.error]])),
    ],
  ]);
  async function add({ name, url }) {
    const hook = await send("POST", "/admin/hooks", { name: name.trim(), url });
    fill(made, hook.kind === "webhook" && shownOnce("The secret that its messages are signed with.", hook.secret));
  }
  const fields = [
    field("Recipient", h("input", { name: "name", required: true })),
    field("Address", h("input", { name: "url", required: true, autocomplete: "off" }), "A webhook, or an Apprise address such as mailtos://user:password@host"),
  ];
  return {
    node: card("Notifications", list, h("div.inline", form("Add recipient", add, fields)), made),
    refresh: async () => list.show(...(await Promise.all([all("/admin/hooks"), latest("/admin/deliveries", 8)]))),
  };
}

function retention(days) {
  async function save({ days }) {
    if (days && !confirm(`Routine audio older than ${plural(Number(days), "day")} will be deleted for good.`)) return null;
    await send("PUT", "/admin/retention", { retention_days: days ? Number(days) : null });
    return "Saved.";
  }
  const input = h("input", { name: "days", type: "number", min: 1, value: days, placeholder: "For ever" });
  return form("Save", save, field("Days to keep routine audio", input, "Labelled clips, alarms' clips and all scores are always kept."));
}

function browser() {
  function theme({ target }) {
    localStorage.setItem("stethos-theme", (document.documentElement.dataset.theme = target.value));
  }
  async function signOut() {
    await send("DELETE", "/session");
    session.forget();
    location.hash = "#/";
  }
  const themes = [["system", "As the system"], ["light", "Light"], ["dark", "Dark"]];
  return card("This browser", field("Theme", select({ onchange: theme }, themes, document.documentElement.dataset.theme)), h("p.row", button("Sign out", signOut), h("a", { href: "/docs" }, "API docs")));
}

export async function settings() {
  const admin = session.may("admin");
  const parts = admin ? [notifications(), keys(await all("/machines"))] : [];
  const storage = live((use) =>
    facts([
      ["Disk full in", use.free_bytes == null ? "Not known for S3 storage" : use.days_left == null ? "Never, at this rate" : plural(Math.floor(use.days_left), "day")],
      ["Audio", `${bytes(use.audio_bytes)}, growing by ${bytes(use.bytes_per_day)} a day`],
      use.free_bytes != null && ["Free", bytes(use.free_bytes)],
    ]),
  );
  const service = live((version, workers, queued, providers) =>
    facts([["Version", version], ["Workers", workers.join(", ") || "None: trainings will wait"], ["Queue", plural(queued, "training")], providers.length && ["Networks run on", providers.join(", ").replaceAll("ExecutionProvider", "")]]),
  );
  const days = (await get("/status")).storage.retention_days;
  return {
    title: "Settings",
    node: h("div", heading("Settings"), h("div.columns", card("Storage", storage, admin && retention(days)), h("div", card("Service", service), browser())), parts.map((part) => part.node)),
    async refresh() {
      const [status] = await Promise.all([get("/status"), ...parts.map((part) => part.refresh())]);
      storage.show(status.storage);
      service.show(status.version, status.workers.map((worker) => worker.queue).sort(), status.queued, status.providers);
    },
  };
}
