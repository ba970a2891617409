import { get, sectionPath } from "../api.js";
import { card, fill, h, muted, note } from "../ui/dom.js";
import { explain } from "../ui/problem.js";
import { findingList, soundsLike } from "./findings.js";
import { spectra } from "./spectra.js";

/** It loads by itself, so that the rest of the clip's page does not wait for the analysis. */
export function clipDiagnosis({ id, machine, section }) {
  const node = h("div", card("Diagnosis", muted("Analysing…")));
  async function load() {
    const [diagnosis, place] = await Promise.all([get(`/scores/${id}/diagnosis`), get(sectionPath(machine, section))]);
    const plots = await get(`/scores/${id}/spectra`);
    fill(node, card("Diagnosis", h("p.sentence", diagnosis.summary), soundsLike(diagnosis.sounds_like), diagnosis.findings.length > 0 && findingList(diagnosis, place)), spectra(plots, (axis) => get(`/scores/${id}/spectra`, { axis })));
  }
  load().catch((error) => fill(node, card("Diagnosis", note(explain(error), "warn"))));
  return node;
}
