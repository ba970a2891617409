import { blob, download, get, sectionPath, send, session } from "../api.js";
import { sharedRange, spectrogram, unpacked } from "../charts/spectrogram.js";
import { button, card, facts, h, heading, live, route } from "../dom.js";
import { badge, differences, hertz, number, sectionLink, time } from "../format.js";
import { trainingProgress } from "./trainings.js";

const LABELS = { normal: "Normal", anomaly: "Faulty", off: "Off" };

const byDigest = async (digest, which) => (await get("/clips", { ...which, digest, limit: 1 })).items[0];

export async function score(_, id) {
  const verdict = await get(`/scores/${encodeURIComponent(id)}`);
  const { machine, section, clip_id: clipId, explanation } = verdict;
  const [own, nearest] = await Promise.all([clipId && get(`/clips/${clipId}`), explanation && byDigest(explanation.nearest, { machine, section })]);
  return clipPage(own, nearest, verdict);
}

export async function clip(_, digest) {
  const own = await byDigest(digest);
  if (!own) throw new Error("That clip has been deleted.");
  return clipPage(own);
}

async function media(clip) {
  if (!clip?.has_audio) return null;
  const [picture, sound] = await Promise.all([get(`/clips/${clip.id}/spectrogram`), blob(`/clips/${clip.id}/playable`)]);
  return { picture: unpacked(picture), url: URL.createObjectURL(sound) };
}

async function clipPage(own, nearest, verdict) {
  const { machine, section } = verdict ?? own;
  const [{ machine_type: type, baseline }, heard, usual] = await Promise.all([get(sectionPath(machine, section)), media(own), media(nearest)]);
  const range = sharedRange([heard, usual].filter(Boolean).map(({ picture }) => picture));
  const anomalous = verdict?.status === "anomalous";
  const marks = anomalous ? { bands: verdict.explanation.bands.slice(0, 3), moments: verdict.explanation.moments } : {};

  const player = (title, sound, shown) =>
    card(title, sound ? [spectrogram(sound.picture, range, shown), h("audio", { controls: true, src: sound.url, "aria-label": title })] : h("p.muted", "Its audio was not kept."));

  const labels = live((chosen) => {
    const label = (value) => async () => void labels.show((await send("PATCH", `/clips/${own.id}`, { label: value === chosen ? null : value })).label);
    return Object.entries(LABELS).map(([value, text]) => button(value === chosen ? `✓ ${text}` : text, label(value), { kind: value === chosen ? "primary" : "plain" }));
  }, "div.row");
  labels.show(own?.label);
  let refitting;
  const refitted = live((training) => {
    if (!training.finished_at) return trainingProgress(training);
    return h("p", badge(training.state), " ", training.error ?? h("a", { href: route(["models", type]) }, "See the model"));
  });
  const refit = async () => {
    refitting = await send("POST", "/admin/refits", { machine_type: type });
  };

  const moments = marks.moments?.slice(0, 6).map(({ start, end }) => `${number(start, 1)} to ${number(end, 1)} s`);
  const bands = differences(verdict?.explanation).slice(0, 3);
  return {
    title: "Clip",
    node: h(
      "div",
      heading(
        [`Clip of ${time(verdict?.recorded_at ?? own.recorded_at ?? own.created_at)} `, verdict && badge(verdict.status)],
        sectionLink(machine, section),
        heard && button("Download the original", () => download(`/clips/${own.id}/audio`, own.name ?? `clip-${own.id}.wav`)),
      ),
      verdict?.reason && h("p.note", verdict.reason),
      h("div.columns", player("This clip", heard, marks), nearest && player("The most alike normal clip", usual, { bands: marks.bands })),
      h(
        "div.columns",
        card(
          anomalous ? "What differs" : "Details",
          facts([
            verdict?.score != null && ["Score", `${number(verdict.score)} against a threshold of ${number(verdict.threshold)}`],
            bands.length && ["Bands", bands.map((text) => h("div", text))],
            moments?.length && ["Moments", moments.join(", ")],
            verdict?.domain && ["Sounds like", `domain ${verdict.domain}, by model ${verdict.model_id}`],
            own && ["Recording", `${own.name ? `${own.name}, ` : ""}${number(own.seconds, 1)} s at ${hertz(own.rate)}`],
          ]),
          anomalous && h("p.muted", "Dashed frames mark the bands, and bars above the picture mark the moments."),
        ),
        heard &&
          session.may("operator") &&
          card(
            "Label it",
            h("p.muted", "Normal and off clips teach the model at its next refit. Faulty ones show how well it does."),
            own.baseline !== baseline && h("p.note", "This clip is from before the section's new baseline. Labelled normal, it joins the new one."),
            labels,
            session.may("admin") && h("p", button("Refit now", refit)),
            refitted,
          ),
      ),
    ),
    async refresh() {
      if (refitting && !refitting.finished_at) refitted.show((refitting = await get(`/admin/trainings/${refitting.id}`)));
    },
    close: () => [heard, usual].forEach((sound) => sound && URL.revokeObjectURL(sound.url)),
  };
}
