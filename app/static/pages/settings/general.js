import { get, send, session } from "../../api.js";
import { bytes, plural } from "../../format.js";
import { ask } from "../../ui/dialog.js";
import { card, facts, go, h, live } from "../../ui/dom.js";
import { button, field, numeric, select, settingsForm } from "../../ui/form.js";

async function setRetention({ retention_days: days }) {
  if (days && !(await ask("Delete old audio", `Routine audio that was recorded over ${plural(days, "day")} ago will be deleted for good, now and from now on.`, "danger"))) return null;
  return send("PUT", "/admin/retention", { retention_days: days });
}

function browser() {
  function theme({ target }) {
    localStorage.setItem("stethos-theme", (document.documentElement.dataset.theme = target.value));
  }
  async function signOut() {
    await send("DELETE", "/session");
    session.forget();
    go([]);
  }
  const themes = [["system", "As the system"], ["light", "Light"], ["dark", "Dark"]];
  return card(
    "This browser",
    field("Theme", select({ onchange: theme }, themes, document.documentElement.dataset.theme)),
    h("p.row.spread", h("span", "Signed in as ", h("b", session.name), session.name !== session.role && ` (${session.role})`), button("Sign out", signOut)),
  );
}

export function general() {
  const storage = live((use) =>
    facts([
      ["Audio", `${bytes(use.audio_bytes)}, growing by ${bytes(use.bytes_per_day)} a day`],
      use.free_bytes != null && ["Free", bytes(use.free_bytes)],
      ["Disk full in", use.free_bytes == null ? "Not known for this storage" : use.days_left == null ? "Never, at this rate" : plural(Math.floor(use.days_left), "day")],
    ]),
  );
  const service = live((version, workers, queued, providers) =>
    facts([
      ["Release", [version, " · ", h("a", { href: "/docs" }, "API docs")]],
      ["Training", workers ? (queued ? `${plural(queued, "training")} waiting` : "Ready") : "No worker is running, so trainings will wait"],
      providers.length > 0 && ["Networks run on", providers.join(", ").replaceAll("ExecutionProvider", "")],
    ]),
  );
  const retention = settingsForm(
    setRetention,
    field("Days to keep routine audio", numeric("retention_days", { min: 1, placeholder: "For ever" }), "Counted from the recording. Labelled clips, the flagged clips of alarms and all scores are always kept."),
  );
  return {
    node: h("div.columns", card("Storage", storage, session.may("admin") && retention), h("div", card("Service", service), browser())),
    async refresh() {
      const status = await get("/status");
      storage.show(status.storage);
      retention.show(status.storage);
      service.show(status.version, status.workers.length, status.queued, status.providers);
    },
  };
}
