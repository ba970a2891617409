// What a list of history buckets says about time. Times are seconds.

const OUTAGE = 3; // usual gaps between clips
const NEIGHBOURS = 5; // gaps on each side that say what is usual, since a recorder's pace may change

export const seconds = (when) => Date.parse(when) / 1000;

/** Each bucket with `at` (its highest clip), `from` and `to` (the time it stands for), and whether an outage follows it. */
export function laidOut(buckets, width) {
  const gaps = buckets.slice(1).map((later, index) => seconds(later.start) - seconds(buckets[index].end));
  function usual(index) {
    const near = gaps.slice(Math.max(0, index - NEIGHBOURS), index + NEIGHBOURS + 1).sort((a, b) => a - b);
    return near[(near.length - 1) >> 1] ?? width;
  }
  const outage = (index) => gaps[index] > Math.max(OUTAGE * usual(index), width);
  const margin = (index) => (gaps[index] == null || outage(index) ? usual(index) : gaps[index]) / 2;
  return buckets.map((bucket, index) => ({
    ...bucket,
    at: seconds(bucket.peak_at),
    from: seconds(bucket.start) - margin(index - 1),
    to: seconds(bucket.end) + margin(index),
    outage: outage(index),
  }));
}

/** Adds a new score as the server would have. So a poll costs the same however long the history is. */
export function merge(buckets, score, width) {
  const at = seconds(score.recorded_at);
  const index = buckets.findLastIndex((bucket) => seconds(bucket.start) <= at);
  let bucket = buckets[index];
  if (!bucket || at > Math.max(seconds(bucket.start) + width, seconds(bucket.end))) {
    bucket = { start: score.recorded_at, end: score.recorded_at, clips: 0, anomalous: 0, off: 0, unusable: 0, version: bucket?.version };
    buckets.splice(index + 1, 0, bucket);
  }
  if (!bucket.clips++ || (score.score ?? -Infinity) > (bucket.score ?? -Infinity)) {
    Object.assign(bucket, { score_id: score.id, peak_at: score.recorded_at, score: score.score, threshold: score.threshold, model_id: score.model_id, drift: score.explanation?.drift });
  }
  if (score.status in bucket) bucket[score.status] += 1;
  if (at > seconds(bucket.end)) bucket.end = score.recorded_at;
}

/** The point under a pointer. One that is on no point means the highest beside it: a spike is thinner than a finger. */
export function meant(points, { x, y, reach }) {
  const least = (among, measure) => among.reduce((best, point) => (measure(point) < measure(best) ? point : best), among[0]);
  const distance = (point) => Math.hypot(point.x - x, (point.y ?? Infinity) - y);
  const beside = points.filter((point) => Math.abs(point.x - x) <= reach);
  const under = beside.filter((point) => distance(point) <= reach);
  return least(under, distance) ?? least(beside, (point) => -(point.score ?? -Infinity)) ?? points.find((point) => point.left <= x && x <= point.right);
}
