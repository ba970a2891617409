// The dashboard's words for what the API calls otherwise. Each thing has one name on every page.

import { time } from "./format.js";
import { h } from "./ui/dom.js";

// [sign, tone, word]. Each state has a sign and a word, so that none rests on colour.
const LOOKS = {
  alarm: ["▲", "bad"],
  anomalous: ["▲", "bad", "Flagged"],
  faulty: ["▲", "warn"],
  "switched off": ["■", "idle"],
  failed: ["✕", "bad"],
  failing: ["✕", "bad"],
  blocked: ["⊘", "bad"],
  "unexpected stop": ["■", "bad"],
  "stale speed": ["?", "warn"],
  stale: ["?", "warn"],
  refused: ["✕", "bad"],
  "not sent": ["!", "warn"],
  "sensor fault": ["✕", "fault"],
  unusable: ["✕", "fault"],
  silent: ["?", "fault"],
  unwatched: ["?", "fault", "Not watched"],
  "known fault": ["▲", "warn"],
  warning: ["◆", "warn"],
  "check it": ["◆", "warn"],
  ended: ["◆", "warn"],
  off: ["■", "idle"],
  muted: ["⊘", "warn"],
  cancelled: ["■", "idle"],
  "already here": ["=", "idle"],
  low: ["i", "info"],
  moderate: ["!", "warn"],
  high: ["!!", "bad"],
  severe: ["!!!", "bad"],
  learning: ["◐", "info"],
  running: ["◐", "info"],
  waiting: ["…", "idle"],
  connecting: ["…", "idle"],
  untried: ["…", "idle", "Not tried yet"],
  queued: ["…", "idle", "Waiting"],
  pending: ["…", "idle", "Waiting"],
  held: ["…", "idle", "Held back"],
  ...Object.fromEntries(["healthy", "normal", "succeeded", "delivered", "working", "connected", "resolved", "added", "changed", "serving", "best", "ready", "fresh"].map((state) => [state, ["✓", "good"]])),
};

export const capital = (text) => text && text[0].toUpperCase() + text.slice(1);

export const tone = (state) => LOOKS[state]?.[1] ?? "idle";

export function badge(state) {
  const [sign = "·", , word = capital(state)] = LOOKS[state] ?? [];
  return h(`span.badge.${tone(state)}`, h("span", { "aria-hidden": "true" }, sign), word);
}

/** A section's states, worst first, each with what it means. */
export const STATES = {
  alarm: "It has sounded wrong for long enough to be sure",
  "sensor fault": "Its recordings, or their times, cannot be trusted",
  silent: "Its clips have stopped coming",
  unwatched: "It has lost its model, so its clips are not judged",
  "known fault": "A fault was confirmed, and it has not sounded healthy since",
  warning: "It has begun to sound wrong",
  off: "The machine is standing still",
  learning: "It has no model yet, or is still learning",
  waiting: "It is trained, and waits for its first clip",
  healthy: "It sounds as it should",
};

export const isMuted = (section) => Date.parse(section.muted_until) > Date.now();

/** Everything that holds for a section, side by side: an alarm must not hide a dead recorder, nor a mute. */
export function stateBadges(section) {
  const { state, troubles = [] } = section;
  const states = new Set([state, ...troubles.map((trouble) => trouble.state), ...(isMuted(section) ? ["muted"] : [])]);
  return h("span.badges", [...states].map(badge));
}

export const LABELS = { normal: "Healthy", anomaly: "Faulty", off: "Switched off" };

export const labelBadge = (label) => badge(LABELS[label]?.toLowerCase() ?? "no label");

export const VERDICTS = { "": "Not sure", fault: "Real fault", normal: "This was normal", off: "It was switched off" };

export const USUAL = "source";

export const conditionName = (domain) => (domain === USUAL ? "Usual" : domain);

const QUOTED = /(?<!\w)('.*?'|".*?")(?!\w)/g; // users' own names
const FOR_PROGRAMS = /`|\/api\/|\/docs\b|\bSTETHOS_|\s--[a-z]|\w=\w/;
const SYNONYMS = [
  [/(\d{4}-\d\d-\d\d) (\d\d:\d\d) UTC/g, (_, day, clock) => time(`${day}T${clock}Z`)],
  // A model's notes are stored with it, so these two stay for as long as an old model does.
  [/The network's weight is zero/g, "The trained network is not in use yet"],
  [/\b(in|of) source\b/g, "$1 the usual operating condition"],
  [/\bnormal (clips?)\b/g, "healthy $1"],
  [/\blabelled normal\b/g, "labelled healthy"],
  [/\b(a|A) domain\b/g, "$1n operating condition"],
  [/\bDomain(s?)\b/g, "Operating condition$1"],
  [/\bdomain(s?)\b/g, "operating condition$1"],
];

/** A server's message for the screen. Its sentences that name a route, flag or field are for programs, and are left out. */
export function plain(message) {
  const names = [];
  const masked = (message ?? "").replace(/\b(the )?domain 'source'/gi, "the usual operating condition").replace(QUOTED, (name) => `\0${names.push(name) - 1}\0`);
  const kept = masked.split(/(?<=[.?!;])\s+/).filter((sentence) => !FOR_PROGRAMS.test(sentence));
  return SYNONYMS.reduce((text, [from, to]) => text.replace(from, to), kept.join(" ").replace(/;$/, "")).replace(/\0(\d+)\0/g, (_, index) => names[index].replace(/^.(.*).$/s, "“$1”"));
}
