/** Whether this device is in a metric's sample. It sees no value, and no earlier day. */

import { dayName, endOf, periodsBetween, startOf } from "../calendar.js";
import type { Metric, SamplingFrame } from "../descriptors.js";
import { CERTAIN, keyedStreams } from "../encoding/streams.js";

/** A metric's period, as long as its probability. No frame is as long as 2^53. */
type Unit = [start: number, stop: number];

const holds = ([start, stop]: Unit, point: number) => start <= point && point < stop;

/** For the period that holds the day. Undefined for a metric that every device answers. */
export function isSampled(
  frame: SamplingFrame,
  metric: Metric,
  day: number,
  secret: Uint8Array,
): boolean | undefined {
  const isOnce = metric.value_limit > 0;
  const first = startOf(frame.window, day);
  const last = endOf(frame.window, day) - 1;
  const blocks: [start: number, stride: number, thresholds: number[]][] = [];
  let unit: Unit | undefined;
  let start = 0;
  for (const { period, entries } of frame.blocks) {
    if ((period === "once") !== isOnce) continue;
    const index = (until: number) => (period === "once" ? 0 : periodsBetween(period, first, until));
    const thresholds = entries.map(([, threshold]) => threshold);
    const stride = thresholds.reduce((sum, threshold) => sum + threshold);
    let edge = start + index(day) * stride;
    for (const [name, threshold] of entries) {
      if (name === metric.name) unit = [edge, edge + threshold];
      edge += threshold;
    }
    blocks.push([start, stride, thresholds]);
    start += (index(last) + 1) * stride;
  }
  if (!unit) return undefined;

  function unitAt(point: number): Unit {
    const [start, stride, thresholds] = blocks.filter(([start]) => start <= point).pop()!;
    let edge = point - ((point - start) % stride);
    let at = 0;
    while (point >= edge + thresholds[at]!) edge += thresholds[at++]!;
    return [edge, edge + thresholds[at]!];
  }

  // No fingerprint is in the key, so that an edit of the file moves the draws little.
  const streams = keyedStreams("sample", secret, isOnce ? "once" : dayName(first));

  /** Deville's systematic sampling: each unit with the probability of its length, and none twice. */
  function drawnPoint(stratum: number): number {
    const edge = stratum * CERTAIN;
    const stream = streams(`${stratum}`);
    const shared = unitAt(edge);
    const before = edge - shared[0];
    const after = before && shared[1] - edge;
    const point = edge + after + stream.below(CERTAIN - after);
    const wantsShared = stream.below(CERTAIN - before) < after;
    return wantsShared && !holds(shared, drawnPoint(stratum - 1)) ? edge : point;
  }

  const own = unit;
  return [own[0], own[1] - 1].some((point) => holds(own, drawnPoint(Math.floor(point / CERTAIN))));
}
