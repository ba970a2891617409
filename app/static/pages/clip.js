// One clip: to see and hear beside the most alike healthy one, and to label.

import { download, get, ignoring, sectionPath, session } from "../api.js";
import { sharedRange, spectrogram, unpacked } from "../charts/spectrogram.js";
import { clipDiagnosis } from "../diagnosis/clip.js";
import { differences, hertz, moment, number, sectionLink, speed } from "../format.js";
import { changeClip, clipName, editButton, removeButton } from "../parts/clip-edits.js";
import { player } from "../parts/player.js";
import { card, facts, h, heading, live, moveTo, muted, note, route } from "../ui/dom.js";
import { button } from "../ui/form.js";
import { indicatorCard } from "../vibration/figures.js";
import { badge, conditionName, LABELS, plain, USUAL } from "../words.js";

const MARKED = 3; // bands

export async function score(_, id) {
  const verdict = await get(`/scores/${encodeURIComponent(id)}`);
  const { machine, section, clip_id: clipId, explanation } = verdict;
  const [own, alike] = await Promise.all([clipId && get(`/clips/${clipId}`), explanation && get("/clips", { machine, section, digest: explanation.nearest, limit: 1 })]);
  return clipPage(own, alike?.items[0], verdict);
}

export const clip = async (_, id) => clipPage(await get(`/clips/${encodeURIComponent(id)}`));

/** Audio or a model that has gone must not take the verdict off the screen with it. */
const unlessGone = ignoring(404);

const picture = (clip, channel) => clip?.has_audio && get(`/clips/${clip.id}/spectrogram`, { channel }).then(unpacked, unlessGone);

const versionLink = ({ number, recipe, machine_type: type }) => h("a", { href: route(["models", type]) }, `Version ${number} of ${type} (${recipe})`);

function details(own, verdict, model) {
  const flagged = verdict?.status === "anomalous";
  const moments = flagged && verdict.explanation?.moments.slice(0, 6).map(({ start, end }) => `${number(start, 1)} to ${number(end, 1)} s`);
  const bands = differences(verdict?.explanation).slice(0, MARKED);
  const rpm = verdict?.rpm ?? own?.rpm;
  return card(
    flagged ? "What differs" : "Details",
    facts([
      verdict?.score != null && ["Score", `${number(verdict.score)} against a threshold of ${number(verdict.threshold)}`],
      verdict?.model_id && ["Scored by", model ? versionLink(model) : "A version that has been deleted"],
      bands.length > 0 && ["Frequencies", bands.map((text) => h("div", text))],
      moments?.length > 0 && ["Moments", moments.join(", ")],
      verdict?.domain && verdict.domain !== USUAL && ["Operating condition", conditionName(verdict.domain)],
      rpm > 0 && ["Shaft speed", speed(rpm)],
      own?.channels > 1 && verdict?.channel && ["Channel", `${verdict.channel} of ${own.channels}`],
      own && ["Recording", `${own.name ? `${own.name}, ` : ""}${number(own.seconds, 1)} s at ${hertz(own.rate)}`],
    ]),
    flagged && own?.has_audio && muted("Dashed frames mark the frequencies, and bars above the picture mark the moments."),
  );
}

function labelling(baseline) {
  return live((own) => {
    const label = (value) => async () => {
      await changeClip(own, { label: value === own.label ? null : value });
      return value === own.label ? "The label is taken away." : `It is labelled ${LABELS[value].toLowerCase()}.`;
    };
    const gone = () => location.hash.startsWith("#/clip/") ? moveTo(["section", own.machine, own.section, "clips"]) : moveTo(["section", own.machine, own.section]);
    return card(
      "Label it",
      muted("Healthy and switched-off clips teach the section within moments. Faulty ones help it to name a fault that comes again."),
      own.baseline !== baseline && note("This clip is from before the section's new baseline. Labelled healthy, it joins the new one.", "warn"),
      h("div.row", Object.entries(LABELS).map(([value, text]) => button(value === own.label ? `✓ ${text}` : text, label(value), { kind: value === own.label ? "primary" : "plain" }))),
      (own.cause || own.domain !== USUAL) && facts([own.cause && ["Cause", own.cause], own.domain !== USUAL && ["Operating condition", own.domain]]),
      h("p.row", editButton(own), removeButton(own, gone), h("a", { href: route(["section", own.machine, own.section, "clips"]) }, "All its labelled clips")),
    );
  });
}

async function clipPage(own, nearest, verdict) {
  const { machine, section } = verdict ?? own;
  const channel = verdict?.channel ?? undefined;
  const [{ baseline }, heard, usual, model] = await Promise.all([
    get(sectionPath(machine, section)),
    picture(own, channel),
    picture(nearest, channel),
    verdict?.model_id && get(`/models/${verdict.model_id}`).catch(unlessGone),
  ]);
  const range = sharedRange([heard, usual].filter(Boolean));
  const { bands = [], moments = [] } = (verdict?.status === "anomalous" && verdict.explanation) || {};
  const players = [heard && player(own, { beside: usual && nearest, channel }), usual && player(nearest, { beside: heard && own, channel, label: "Play the healthy one" })];
  const sound = (title, shown, marks, control) => card(title, shown ? [spectrogram(shown, range, marks), control] : muted("Its audio was not kept."));
  const labels = heard && session.may("operator") && labelling(baseline);
  return {
    title: "Clip",
    node: h(
      "div",
      heading(
        [verdict ? `Clip of ${moment(verdict.recorded_at)}` : clipName(own), " ", verdict && badge(verdict.status)],
        sectionLink(machine, section),
        heard && button("Download", () => download(`/clips/${own.id}/audio`)),
      ),
      verdict?.trial && h("div.filters", note("This clip was only tried. It counts for no state or alarm.", "info")),
      verdict?.reason && h("div.filters", note(plain(verdict.reason), "warn")),
      indicatorCard(verdict),
      h(
        "div.columns",
        sound("This clip", heard, { bands: bands.slice(0, MARKED), moments }, players[0]),
        nearest && sound("The most alike healthy clip", usual, { bands: bands.slice(0, MARKED) }, players[1]),
      ),
      h("div.columns", details(own, verdict, model), labels),
      heard && verdict && verdict.status !== "off" && (verdict.status !== "unusable" || verdict.score != null) && clipDiagnosis(verdict),
    ),
    refresh: async () => labels && labels.show(await get(`/clips/${own.id}`)),
    close: () => players.forEach((node) => node?.close?.()),
  };
}
