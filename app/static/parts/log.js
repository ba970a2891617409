import { latest } from "../api.js";
import { time } from "../format.js";
import { card, h, refreshNow } from "../ui/dom.js";
import { check } from "../ui/form.js";
import { growing, table } from "../ui/table.js";
import { plain } from "../words.js";

/** With an id, since a name may have been somebody else's before. */
function who({ who: name, person_id: person, key_id: key }) {
  const id = person ? `person ${person}` : key && `key ${key}`;
  return [name, id && !name.endsWith(`(${id})`) && h("small", id)];
}

/** Who changed what, for an { alarm } by its id, for the { path } of a section, or for everything. */
export function changeLog({ alarm, path = alarm ? `/alarms/${alarm}` : "/admin" } = {}) {
  let routine = false;
  function onchange({ target }) {
    routine = target.checked;
    refreshNow();
  }
  const list = growing(
    (limit) => latest(`${path}/audit`, limit, { routine }),
    (entries) => table(["When", "Who", "What"], entries.map((entry) => [time(entry.created_at), who(entry), plain(entry.text)]), "Nothing has been changed yet."),
    25,
  );
  return { ...list, node: h("div.log", !alarm && h("div.filters", check("Also show uploads, listenings and sign-ins", { onchange })), list.node) };
}

/** That as a page's tab. */
export function logTab(path) {
  const entries = changeLog({ path });
  return { node: card("Who changed what", entries.node), refresh: () => entries.refresh() };
}
