import { download, get, latest, sectionPath, session } from "../api.js";
import { historyChart } from "../charts/history.js";
import { button, card, h, heading, live, remember, route, table } from "../dom.js";
import { age, badge, differences, number, time } from "../format.js";
import { alarmSummary } from "./alarms.js";
import { fitCard, settingsCards } from "./section-settings.js";

const HOUR = 3_600_000;
const RANGES = { Hour: HOUR, Day: 24 * HOUR, Week: 168 * HOUR, Month: 720 * HOUR, Year: 8760 * HOUR, All: null };
const NARROWEST = 2000; // ms; a batch of files is scored within seconds
const BUCKETS = 400;
const LISTED = 10;

const iso = (at) => (at == null ? null : new Date(at).toISOString());

/** Add a new score to the buckets, as the server would have. So a poll costs the same however long the history is. */
function merge(buckets, score, width) {
  const at = Date.parse(score.recorded_at);
  const index = buckets.findLastIndex((bucket) => Date.parse(bucket.start) <= at);
  let bucket = buckets[index];
  if (!bucket || at - Date.parse(bucket.start) > width) {
    bucket = { start: score.recorded_at, end: score.recorded_at, clips: 0, score: null, anomalous: 0, off: 0, unusable: 0 };
    buckets.splice(index + 1, 0, bucket);
  }
  bucket.clips += 1;
  if (score.status in bucket) bucket[score.status] += 1;
  if (score.score != null) Object.assign(bucket, { score: Math.max(bucket.score ?? -Infinity, score.score), threshold: score.threshold });
  if (at >= Date.parse(bucket.end)) Object.assign(bucket, { end: score.recorded_at, model_id: score.model_id, drift: score.explanation?.drift });
}

export async function section(view, machine, name) {
  const path = sectionPath(machine, name);
  const which = { machine, section: name };
  let current = await get(path);
  let [buckets, cursor, loadedFor] = [[], 0, null];

  /** The times in view. An open end follows the newest clip. */
  function span() {
    if (view.since && view.until) return [Date.parse(view.since), Date.parse(view.until)];
    return [RANGES[view.range] ? Date.now() - RANGES[view.range] : null, null];
  }

  function shownRange() {
    const [since, until] = span();
    const first = since ?? (buckets.length ? Date.parse(buckets[0].start) : Date.now() - HOUR);
    const last = until ?? Math.max(since == null && buckets.length ? 0 : Date.now(), buckets.length ? Date.parse(buckets.at(-1).end) : 0);
    const margin = Math.max((last - first) / 100, (NARROWEST - (last - first)) / 2);
    return [first - margin, last + margin];
  }

  function look(next) {
    remember((view = next));
    dispatchEvent(new Event("stale"));
  }

  function zoom([since, until]) {
    const margin = Math.max(0, NARROWEST - (until - since)) / 2;
    look({ since: iso(since - margin), until: iso(until + margin) });
  }

  function move(from, to) {
    const [since, until] = shownRange();
    zoom([from, to].map((share) => since + share * (until - since)));
  }

  async function pick(bucket) {
    location.hash = route(["score", (await get(`${path}/history/highest`, { since: bucket.start, until: bucket.end })).id]);
  }

  const chart = historyChart({ onzoom: zoom, onpick: pick });
  const tool = (label, text, from, to) => h("button", { "aria-label": label, title: label, onclick: () => move(from, to) }, text);
  const ranges = live((chosen) => Object.keys(RANGES).map((range) => h("button", { "aria-pressed": String(range === chosen), onclick: () => look({ range }) }, range)), "div.segmented");
  const tools = h("div.segmented", tool("Earlier", "‹", -0.5, 0.5), tool("Zoom out", "−", -0.5, 1.5), tool("Zoom in", "+", 0.3, 0.7), tool("Later", "›", 0.5, 1.5));
  const exported = () => download(`${path}/history.csv`, `${machine} ${name}.csv`, { since: iso(span()[0]), until: iso(span()[1]) });

  const head = live((state, subtitle) =>
    heading([`${machine} / ${name} `, badge(state)], subtitle, session.may("operator") && h("a.button", { href: route(["setup"], which) }, "Add or score clips")),
  );
  const openAlarms = live((alarms) => alarms.map((alarm) => h("a.callout", { href: route(["alarms", alarm.id]) }, alarmSummary(alarm), h("b", "Review ›"))));
  const clips = live((scores) =>
    table(
      ["Recorded", "Verdict", "Score", "What differs"],
      scores.toSorted((a, b) => Date.parse(b.recorded_at) - Date.parse(a.recorded_at)).map((score) => [
        h("a", { href: route(["score", score.id]) }, time(score.recorded_at)),
        badge(score.status),
        number(score.score),
        score.reason ?? (score.status === "anomalous" ? differences(score.explanation)[0] : ""),
      ]),
      "No clip has been scored in this time.",
    ),
  );
  const fit = fitCard();
  const settings = session.may("operator") && settingsCards(path);

  async function loadHistory() {
    const [since, until] = span();
    if (loadedFor !== view) {
      const wanted = view;
      const next = (await get("/scores", { ...which, limit: 1, newest: true })).next;
      const loaded = await get(`${path}/history`, { since: iso(since), until: iso(until), buckets: BUCKETS });
      if (wanted === view) [buckets, cursor, loadedFor] = [loaded, next, view];
      return true;
    }
    const { items, next } = await get("/scores", { ...which, after: cursor });
    const [first, last] = shownRange();
    const within = (at) => at >= (since ?? -Infinity) && at <= (until ?? Infinity);
    for (const score of items) if (score.id > cursor && within(Date.parse(score.recorded_at))) merge(buckets, score, (last - first) / BUCKETS);
    cursor = Math.max(cursor, next);
    if (buckets.length > 3 * BUCKETS) loadedFor = null;
    return items.length > 0;
  }

  return {
    title: `${machine} / ${name}`,
    node: h(
      "div",
      head,
      openAlarms,
      card("History", h("div.row.toolbar", ranges, tools, button("Export CSV", exported)), chart.node),
      h("div.columns", card("Latest clips in view", clips), h("div", fit, settings?.sensitivity)),
      settings && settings.node,
    ),
    async refresh() {
      const [found, alarms, changed] = await Promise.all([get(path), latest("/alarms", 200, which), loadHistory()]);
      current = found;
      const learning = current.learn_until ? ` · learning until ${time(current.learn_until)}` : current.learn_days ? " · learning from its first clip on" : "";
      const muted = current.muted_until ? ` · muted until ${time(current.muted_until)}` : "";
      head.show(current.state, `${current.machine_type} · last clip ${age(current.latest?.recorded_at)}${learning}${muted}`);
      ranges.show(view.since ? null : (view.range ?? "All"));
      openAlarms.show(alarms.filter((alarm) => !alarm.resolved_at).slice(0, 3));
      chart.show({ buckets, alarms, corners: current.band_corners, range: shownRange() });
      fit.show(current.fit, current.machine_type, current.model_id, current.channel);
      if (changed) clips.show(await latest("/scores", LISTED, { ...which, since: iso(span()[0]), until: iso(span()[1]) }));
      await settings?.refresh?.(current);
    },
    close: chart.close,
  };
}
