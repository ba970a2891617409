// What becomes of each dropped file. See `dropZone` for what a step is.

import { scoreFile, send } from "../../api.js";
import { number } from "../../format.js";
import { changeClip } from "../../parts/clip-edits.js";
import { h, route } from "../../ui/dom.js";
import { explain } from "../../ui/problem.js";
import { severity } from "../../vibration/figures.js";
import { LABELS, plain, USUAL } from "../../words.js";

const described = (clip) => [LABELS[clip.label]?.toLowerCase(), `${number(clip.seconds, 1)} s`, clip.domain !== USUAL && clip.domain].filter(Boolean).join(" · ");
const see = (kind, id) => h("a", { href: route([kind, id]) }, "See and hear");

const changing = (clip, changes) => async () => ({ state: "changed", text: described(await changeClip(clip, changes)) });
const removing = (clip) => async () => (await send("DELETE", `/clips/${clip.id}`)) ?? { state: "removed" };

export const learnFrom = (path, facts) => async (file) => {
  let clip;
  try {
    clip = await send("POST", `${path}/clips`, file, { name: file.name, ...facts });
  } catch (error) {
    const { remedy, clip_id: id } = error.problem ?? {};
    const remedies = {
      relabel: [`Label it ${LABELS[facts.label].toLowerCase()}`, changing({ id }, facts)],
      review: ["Use it anyway", learnFrom(path, { ...facts, reviewed: true })],
    };
    if (!remedies[remedy]) throw error;
    return { state: "refused", text: explain(error), remedies: [remedies[remedy]] };
  }
  if (clip.warning) {
    const remedies = [["It is healthy", changing(clip, { reviewed: true })], ["It is faulty", changing(clip, { label: "anomaly" })], ["Remove", removing(clip)]];
    return { state: "check it", text: [plain(clip.warning), " ", see("clip", clip.id)], remedies: clip.label === "normal" ? remedies : [] };
  }
  if (clip.relabelled) return { state: "added", text: `${described(clip)} · it had only been judged before` };
  return { state: clip.duplicate ? "already here" : "added", text: described(clip) };
};

/** A table may not say its unit or rate. Once the sensor does, the same file can be sent again. */
export const describable = (step) =>
  async function attempt(file) {
    return step(file).catch((error) => {
      if (error.problem?.status !== 422) throw error;
      return { state: "refused", text: `${explain(error)} Preview it in step 1, and save what is missing.`, remedies: [["Send it again", attempt]] };
    });
  };

/** A file keeps its key, so that one whose answer was lost counts once when it is sent again. */
export function judge(path, facts) {
  const keys = new Map();
  return async (file) => {
    if (!keys.has(file)) keys.set(file, crypto.getRandomValues(new Uint32Array(4)).join("-"));
    const verdict = await scoreFile(path, file, keys.get(file), { trial: true, ...facts });
    return { state: verdict.status, text: [severity(verdict), " ", verdict.score != null && `score ${number(verdict.score)} `, plain(verdict.reason), " ", see("score", verdict.id)] };
  };
}
