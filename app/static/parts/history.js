// A section's chart, kept up to date. A view is { range }, or { since, until }, where no `until` follows the newest clip.

import { get, latest, sectionPath } from "../api.js";
import { merge } from "../charts/buckets.js";
import { historyChart } from "../charts/history.js";
import { iso } from "../format.js";
import { go, h } from "../ui/dom.js";
import { vibrationTrend } from "../vibration/trend.js";

const HOUR = 3_600_000;
export const RANGES = { Hour: HOUR, Day: 24 * HOUR, Week: 168 * HOUR, Month: 720 * HOUR, Year: 8760 * HOUR, All: null };
const NARROWEST = 2000; // ms; a batch of files is scored within seconds
const BUCKET = 4; // px
const WIDEST = 1200; // px

const parsed = (when) => (Number.isNaN(Date.parse(when)) ? null : Date.parse(when));

/** By default a zoom opens the section's own page. */
export function sectionHistory(machine, section, view, { onlook = (next) => go(["section", machine, section], next), drift = false, height = 220 } = {}) {
  const path = sectionPath(machine, section);
  const which = { machine, section };
  const count = Math.round(Math.min(innerWidth, WIDEST) / BUCKET);
  let [buckets, cursor, loadedFor] = [[], 0, null];
  const known = new Set(); // models

  const span = () => [parsed(view.since) ?? (RANGES[view.range] ? Date.now() - RANGES[view.range] : null), parsed(view.until)];
  const times = () => ({ since: iso(span()[0]), until: iso(span()[1]) });

  function shownRange() {
    const [since, until] = span();
    const first = since ?? (buckets.length ? Date.parse(buckets[0].start) : Date.now() - HOUR);
    const newest = buckets.length ? Date.parse(buckets.at(-1).end) : Date.now();
    const last = until ?? (RANGES[view.range] ? Math.max(Date.now(), newest) : Math.max(first, newest));
    const margin = Math.max((last - first) / 100, (NARROWEST - (last - first)) / 2);
    return [first - margin, last + margin];
  }

  const width = () => (shownRange()[1] - shownRange()[0]) / 1000 / count;

  function zoom([since, until]) {
    const margin = Math.max(0, NARROWEST - (until - since)) / 2;
    onlook({ since: iso(Math.max(0, since - margin)), until: iso(until + margin) });
  }

  async function load() {
    const wanted = view;
    const { next } = await get("/scores", { ...which, limit: 1, newest: true });
    const loaded = await get(`${path}/history`, { ...times(), buckets: count });
    if (wanted === view) [buckets, cursor, loadedFor] = [loaded, next, view];
    return true;
  }

  async function extend() {
    const { items, next } = await get("/scores", { ...which, after: cursor });
    const [since, until] = span();
    const fresh = items.filter(({ id, trial, recorded_at: at }) => id > cursor && !trial && Date.parse(at) >= (since ?? -Infinity) && Date.parse(at) <= (until ?? Infinity));
    // Only the server knows a new model's version.
    if (buckets.length > 2 * count || fresh.some((score) => score.model_id && !known.has(score.model_id))) {
      fresh.forEach((score) => known.add(score.model_id));
      return load();
    }
    for (const score of fresh) merge(buckets, score, width());
    cursor = Math.max(cursor, next);
    return fresh.length > 0;
  }

  const chart = historyChart({ onzoom: zoom, onpick: (bucket) => go(["score", bucket.score_id]), drift, height });
  const node = h("div", chart.node);
  let trend, described;
  return {
    node,
    times,
    look: (next) => void (view = next),
    /** To the stretch between two shares of the one in view. */
    move(...shares) {
      const [since, until] = shownRange();
      zoom(shares.map((share) => since + share * (until - since)));
    },
    /** Gives whether the scores in view have changed. `current` is the section, if the page has it. */
    async refresh(corners = [], current = null) {
      const [changed, alarms] = await Promise.all([loadedFor === view ? extend() : load(), latest("/alarms", 200, which)]);
      chart.show({ buckets, alarms, corners, range: shownRange(), width: width() });
      described = current ?? described ?? (await get(path));
      if (described.sensor.kind !== "microphone") {
        if (!trend) node.prepend((trend = vibrationTrend(path, { onzoom: zoom, height })).node);
        chart.node.hidden = !buckets.some((bucket) => bucket.score != null); // vibration has a history before it has a model
        await trend.refresh({ query: { ...times(), buckets: count }, changed, range: shownRange(), edges: described.zone_boundaries });
      }
      return changed;
    },
    close: () => [chart, trend].forEach((part) => part?.close()),
  };
}
