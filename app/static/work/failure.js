// A failure that no alarm warned of, with each section's scores before it.

import { get, send, session } from "../api.js";
import { time } from "../format.js";
import { sectionHistory } from "../parts/history.js";
import { card, compose, h, heading, moveTo, muted, note, route } from "../ui/dom.js";
import { button } from "../ui/form.js";
import { scoresBefore } from "./report.js";

export async function failure(_, id) {
  const path = `/failures/${encodeURIComponent(id)}`;
  const { machine, failed_at: until, since, cause, by, sections } = await get(path);

  async function remove() {
    await send("DELETE", path);
    moveTo(["report"]);
    return "The record is deleted.";
  }

  function scores(section) {
    const history = sectionHistory(machine, section.section, { since, until }, { height: 180 });
    return { node: card(section.section, muted("Scores in the 14 days before. ", scoresBefore([section]), "."), section.scored > 0 && history.node), refresh: () => section.scored > 0 && history.refresh(), close: history.close };
  }

  const deletion = session.may("operator") && button("Delete record", remove, { kind: "danger", confirm: "The report no longer counts this failure. The scores stay." });
  const head = heading(["Missed failure of ", h("a", { href: route(["machine", machine]) }, machine)], `It failed on ${time(until)}. Recorded by ${by}.`, deletion);
  return compose(`Missed failure of ${machine}`, [head, note(cause), ...sections.map(scores)]);
}
