import { h } from "../ui/dom.js";

export const shownOnce = (what, secret) => h("p.note.warn", `${what} Copy it now: it is not shown again.`, h("code.secret", secret));
