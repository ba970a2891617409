// Resolving an alarm, and taking that back.

import { send } from "../api.js";
import { card, fill, h, live, muted, note } from "../ui/dom.js";
import { button, field, form, select, values } from "../ui/form.js";
import { VERDICTS } from "../words.js";
import { causeInput } from "./causes.js";

const EFFECTS = {
  "": "It closes the alarm and teaches nothing.",
  fault: "Its clips are kept as a known fault. The section is not healthy again until it sounds healthy, or has a new baseline.",
  normal: "The section learns this sound as healthy, and will not raise an alarm for it again.",
  off: "The section learns this sound as the machine standing still.",
};

/** The form is made once, so that nothing typed is lost when a colleague resolves the alarm first. */
export function resolution() {
  const node = card("Resolution");
  node.classList.add("no-print");
  let [alarm, draft] = [];
  const post = (action, body) => send("POST", `/alarms/${alarm.id}/${action}`, body);
  const typed = () => ["cause", "note"].some((name) => values(draft)[name] && values(draft)[name] !== alarm[name]);

  const resolved = live((by, overtaken) => [
    overtaken && note(`${by} has resolved this alarm meanwhile. What you typed is kept below; saving it replaces their resolution.`, "warn"),
    !overtaken && [muted("Reopening takes back what the resolution taught."), button("Reopen", () => post("reopen"))],
  ]);

  function build() {
    const effect = h("small", EFFECTS[""]);
    async function resolve(entered) {
      if (alarm.resolved_at) alarm = await post("reopen");
      show(await post("resolve", entered));
      return "The alarm is resolved.";
    }
    const verdicts = select({ name: "verdict", onchange: ({ target }) => fill(effect, EFFECTS[target.value]) }, Object.entries(VERDICTS));
    const fields = [field("What was it?", [verdicts, effect]), field("Cause", causeInput(alarm.machine)), field("Note", h("textarea", { name: "note", rows: 2, maxlength: 2000 }))];
    node.append(resolved, (draft = form("Resolve", resolve, fields)));
  }

  function show(current) {
    alarm = current;
    if (!draft) build();
    const overtaken = Boolean(alarm.resolved_at) && typed();
    resolved.show(alarm.resolved_by, overtaken);
    [resolved.hidden, draft.hidden] = [!alarm.resolved_at, Boolean(alarm.resolved_at) && !overtaken];
  }

  return { node, show };
}
