// Those who have signed in through the provider.

import { all, send, session } from "../../api.js";
import { time } from "../../format.js";
import { card, h, live, muted } from "../../ui/dom.js";
import { button } from "../../ui/form.js";
import { actions, table } from "../../ui/table.js";
import { badge, capital } from "../../words.js";

function line(person) {
  const set = (blocked) => () => send("PATCH", `/admin/people/${person.id}`, { blocked });
  const control = person.blocked ? button("Unblock", set(false)) : button("Block", set(true), { kind: "danger", confirm: `${person.name} is signed out at once, and cannot sign in again. Keys that they made go on working.` });
  return [
    [h("b", person.name), h("small", [`person ${person.id}`, person.email].filter(Boolean).join(" · "))],
    person.blocked ? badge("blocked") : capital(person.role ?? "no role"),
    person.groups.map((group) => `“${group}”`).join(", ") || "None",
    time(person.seen_at),
    person.id !== session.person_id && actions(control),
  ];
}

export function people() {
  const empty = session.login ? "Nobody has signed in yet." : "People can sign in with their work accounts, once the server is given an OpenID Connect provider. Until then, give each a key.";
  const list = live((rows) => table(["Name", "Role", "Groups", "Last sign-in", ""], rows.map(line), empty));
  return {
    node: card("People", session.login && muted("A role follows from a person's groups, each time that they sign in."), list),
    refresh: async () => list.show(await all("/admin/people")),
  };
}
