// A section that learns by itself.

import { send, session } from "../api.js";
import { duration, percent, plural } from "../format.js";
import { card, h, muted, note } from "../ui/dom.js";
import { button } from "../ui/form.js";
import { plain } from "../words.js";

const DAY = 86_400; // s

export function learningProgress({ progress, heard_days: heard, days, clips, clips_needed: needed, held_up: heldUp }, { brief = false } = {}) {
  const bar = h("progress", { max: 1, value: progress, "aria-label": "Learning" });
  if (brief) return h("small", `${percent(progress)} of its learning is done. `, plain(heldUp));
  return [bar, muted(`It has heard ${duration(heard * DAY)} of the ${duration(days * DAY)} that it needs, in ${plural(clips, "clip")}.${clips < needed ? ` It needs at least ${needed}.` : ""}`), note(plain(heldUp), "warn")];
}

export function learningCard(path, learning) {
  const question = "Only what it has heard so far counts as healthy. A shift, speed or load that it has not heard yet may raise a false alarm.";
  const finish = async () => (await send("POST", `${path}/baseline/finish`)) && "Learning has ended.";
  return card(
    "Learning by itself",
    muted("Every clip that its recorder sends is taken as healthy until this is done."),
    learningProgress(learning),
    session.may("operator") && button("End learning now", finish, { confirm: question }),
  );
}
