// The clips that a section learns from, the odd ones first.

import { get, latest, session } from "../../api.js";
import { number, plural, speed, time } from "../../format.js";
import { changeClip, clipName, editButton, removeButton } from "../../parts/clip-edits.js";
import { player } from "../../parts/player.js";
import { failure, trainingProgress } from "../../parts/training.js";
import { card, h, live, muted, route, segmented, step } from "../../ui/dom.js";
import { button, select } from "../../ui/form.js";
import { actions, table } from "../../ui/table.js";
import { badge, conditionName, labelBadge, LABELS, plain, USUAL } from "../../words.js";

const PAGE = 25;

function decisions(clip) {
  const relabel = (text, changes, done) => button(text, async () => (await changeClip(clip, changes)) && done);
  if (clip.outlier) return [relabel("It is healthy", { reviewed: true }, "It counts as healthy."), relabel("It is faulty", { label: "anomaly" }, "It is labelled faulty.")];
  return clip.label === "normal" && !clip.counts && !clip.test && relabel("Count it again", { label: "normal", reviewed: true }, "It counts as healthy again.");
}

export function clips(path, { machine_type: type }, view) {
  const players = new Map(); // kept, so that a sound plays on when the list is drawn anew
  const playerOf = (clip) => players.get(clip.id) ?? players.set(clip.id, player(clip)).get(clip.id);
  const offset = () => Math.max(0, Math.floor(view.offset) || 0);

  function line(clip) {
    const about = [clip.name && time(clip.recorded_at ?? clip.created_at), `${number(clip.seconds, 1)} s`, clip.domain !== USUAL && clip.domain, clip.rpm && speed(clip.rpm)];
    const remark = plain(clip.outlier) || clip.cause || (clip.test ? "Kept for testing" : !clip.label ? "Nothing is learned from it" : clip.label === "normal" && !clip.counts ? "From an earlier baseline" : clip.presumed && "Learned by itself");
    return [
      [h("a", { href: route(["clip", clip.id]) }, clipName(clip)), h("small", about.filter(Boolean).join(" · "))],
      [h("span.badges", labelBadge(clip.label), clip.outlier && badge("check it")), remark && h("small", remark)],
      clip.held_out_score != null && number(clip.held_out_score),
      clip.has_audio ? playerOf(clip) : h("span.muted", "No audio kept"),
      session.may("operator") && actions(decisions(clip), editButton(clip), removeButton(clip)),
    ];
  }

  const filters = live((counts, conditions, { label = "", domain = "" }) => [
    segmented([["", "All"], ...Object.entries(LABELS).map(([value, text]) => [value, `${text} (${counts[value].toLocaleString()})`])], label, (chosen) => step({ label: chosen, domain })),
    conditions.length > 1 && select({ "aria-label": "Operating condition", onchange: ({ target }) => step({ label, domain: target.value }) }, [["", "All conditions"], ...conditions.map((name) => [name, conditionName(name)])], domain),
  ], "div.row.filters");
  const list = live((rows) => table(["Clip", "Label", "Score against the rest", "Sound", ""], rows.map(line), "There are no such clips."), "div.clips");
  const turn = (text, to, possible) => h("button", { disabled: !possible, onclick: () => step({ ...view, offset: to || null }) }, text);
  const pager = live((first, total) =>
    total > PAGE && [h("span.muted", `${first + 1} to ${Math.min(total, first + PAGE)} of ${plural(total, "clip")}`), h("div.segmented", turn("Previous", Math.max(0, first - PAGE), first > 0), turn("Next", first + PAGE, first + PAGE < total))], "div.row.spread");
  const refit = live((last) => last && (last.finished_at ? last.kind === "refit" && failure(last) : trainingProgress(last)));

  return {
    node: card(null, muted("The section learns from its healthy and switched-off clips. Those that sound unlike the rest come first. A change is taken up within moments."), refit, filters, list, pager),
    look: (next) => void (view = next),
    async refresh(current) {
      const [{ items, total }, [last]] = await Promise.all([
        get(`${path}/labelled-clips`, { label: view.label, domain: view.domain, order: "outliers", offset: offset(), limit: PAGE }),
        latest("/admin/trainings", 1, { machine_type: type }),
      ]);
      if (!items.length && offset()) return step({ ...view, offset: null });
      filters.show(current.counts, current.conditions, view);
      list.show(items);
      pager.show(offset(), total);
      return refit.show(last);
    },
    close: () => players.forEach((node) => node.close()),
  };
}
