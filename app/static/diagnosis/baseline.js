// A doubt about a section's healthy clips: a damaged bearing in them is learned as normal.

import { get } from "../api.js";
import { plural } from "../format.js";
import { h, live, route } from "../ui/dom.js";

function doubt({ clips, damaged }) {
  if (!damaged.length) return null;
  const [{ clip_id: id, finding }] = damaged;
  return h(
    "p.note.warn",
    h("b", "Its healthy clips may hold a damaged bearing. "),
    `${finding.text}, in ${damaged.length} of ${plural(clips, "clip")} analysed, such as `,
    h("a", { href: route(["clip", id]) }, "this one"),
    ". That damage raises no alarm until it grows. Inspect the bearing, and start a new baseline once it is replaced.",
  );
}

/** Its `show` takes the section, and asks again only when the answer may differ. Nothing waits for the analysis. */
export function baselineDoubt(path) {
  const shown = live(doubt);
  let [asked, waiting] = [null, false];
  async function show({ baseline, counts, rpm, bearing, bearings }) {
    const facts = JSON.stringify([baseline, counts, rpm, bearing, bearings]);
    if (facts === asked || waiting) return;
    waiting = true;
    try {
      shown.show(bearing || bearings?.length ? await get(`${path}/baseline/diagnosis`) : { damaged: [] });
      asked = facts;
    } catch {
      // The page's own requests show what is wrong, and its next refresh asks again.
    } finally {
      waiting = false;
    }
  }
  return { node: shown, show };
}
