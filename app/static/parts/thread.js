// Working an alarm: who has it, its work order, and its notes and photos.

import { all, get, request, send, session } from "../api.js";
import { time } from "../format.js";
import { card, fill, h, live, muted } from "../ui/dom.js";
import { button, field, form, settingsForm, suggested } from "../ui/form.js";

/** An image cannot send the key, so it is fetched. */
function photo(path) {
  const link = h("a.photo", { target: "_blank" }, "Loading the photo…");
  const show = (blob) => fill(Object.assign(link, { href: URL.createObjectURL(blob) }), h("img", { src: link.href, alt: "The note’s photo" }));
  request("GET", path)
    .then((response) => response.blob())
    .then(show, () => fill(link, "The photo could not be loaded."));
  return link;
}

export function thread(id) {
  const [path, photos] = [`/alarms/${id}`, new Map()];

  function entry(note) {
    const own = `${path}/notes/${note.id}`;
    if (note.has_photo && !photos.has(note.id)) photos.set(note.id, photo(`${own}/photo`));
    const deletion = session.may("admin") && button("Delete", () => send("DELETE", own), { kind: "link", confirm: "The note is deleted for good." });
    return h("li", h("small.row.spread", [note.by, time(note.created_at)].filter(Boolean).join(", "), deletion), note.text && h("p", note.text), photos.get(note.id));
  }

  async function add({ text }, node) {
    const [file] = picker.files;
    if (!text && !file) throw new Error("Write a note, or choose a photo.");
    await (file ? send("POST", `${path}/photos`, file, { text }) : send("POST", `${path}/notes`, { text }));
    node.reset();
  }

  const notes = live((rows) => (rows.length ? h("ol.thread", rows.map(entry)) : muted("No notes yet.")));
  const picker = h("input", { type: "file", accept: "image/jpeg,image/png,image/webp" });
  const assignee = suggested({ name: "assignee" }, [session.name]);
  assignee.addEventListener("focusin", () => get("/people").then(({ items }) => assignee.offer([session.name, ...items.map((person) => person.name)]), () => {}), { once: true });
  const details = settingsForm((changes) => send("PATCH", path, changes), h("div.fields.pair", field("Assignee", assignee), field("Work order", h("input", { name: "work_order", maxlength: 100 }))));
  const writing = form("Add note", add, field("New note", h("textarea", { name: "text", rows: 2, maxlength: 2000 })), field("Photo", picker));
  const operator = session.may("operator");
  return {
    node: card("Work", operator && details, notes, operator && writing),
    async refresh(alarm) {
      details.show(alarm);
      notes.show(await all(`${path}/notes`));
    },
  };
}
