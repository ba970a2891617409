// A diagnosis in words, for a clip and for an alarm alike.

import { session } from "../api.js";
import { hertz, number, plural, time } from "../format.js";
import { h, muted, route } from "../ui/dom.js";
import { velocity, velocityUnit } from "../units.js";
import { capital } from "../words.js";

const PARTS = ["outer race", "inner race", "rolling element"];

function particulars(finding, clips) {
  const repeats = finding.hertz && finding.band;
  return [
    PARTS.includes(finding.kind) && `${number(finding.order)} times a turn`,
    repeats && `${number(finding.decibels, 0)} dB over ${finding.compared === false ? "the noise" : "healthy"}, from ${hertz(finding.band[0])} to ${hertz(finding.band[1])}`,
    repeats && finding.sidebands && `sidebands ${hertz(finding.sidebands)} apart`,
    finding.velocity && velocityUnit() !== "mm/s" && velocity(finding.velocity),
    finding.axis && !finding.velocity && `on ${finding.axis}`,
    finding.harmonics.length > 1 && `harmonics ${finding.harmonics.slice(1).join(", ")}`,
    clips > 1 && `in ${finding.clips} of ${plural(clips, "clip")}`,
  ].filter(Boolean);
}

/** What would let it say more. It asks for nothing that it would not take up. */
function wanted({ findings, rpm, bearings, settable = ["rpm", "bearing"] }, { machine, name, ...section }) {
  const hasBearing = bearings ? bearings.length > 0 : section.bearing || section.bearings?.length;
  const settings = (text) => (session.may("operator") ? h("a", { href: route(["section", machine, name, "settings"]) }, text) : text);
  if (!rpm && findings.some((finding) => finding.hertz)) return settable.includes("rpm") && ["With ", settings("the shaft's speed and the bearing"), ", it can say what this commonly means."];
  if (!findings.some((finding) => finding.kind === "impacts") || !settable.includes("bearing")) return null;
  return hasBearing ? ["If this is a bearing, check ", settings("the speed and the bearing"), ": no part fits clearly enough to be named."] : ["With ", settings("the bearing's frequencies"), ", it can name the damaged part."];
}

export function findingList(diagnosis, section) {
  const hint = wanted(diagnosis, section);
  const item = (finding) =>
    h("li", h("b", `${finding.text}.`), finding.suggestion && ` Commonly ${finding.suggestion}.`, h("small", capital(particulars(finding, diagnosis.clips).join(" · "))));
  return [
    diagnosis.findings.length ? h("ol.findings", diagnosis.findings.map(item)) : muted("No impacts, tone, hiss or change of level or speed stands out from its healthy clips. Listen to it beside one of them."),
    hint && h("p.muted.no-print", hint),
  ];
}

export function soundsLike(like) {
  if (!like) return null;
  const link = like.alarm_id ? h("a", { href: route(["alarms", like.alarm_id]) }, `alarm ${like.alarm_id}`) : h("a", { href: route(["clip", like.clip_id]) }, "a labelled clip");
  return h("p.precedent", "Sounds like ", like.cause ? h("b", like.cause) : "an earlier fault", ": ", link, ` of ${like.machine} / ${like.section}, ${time(like.at)}.`, like.note && h("q", like.note));
}
