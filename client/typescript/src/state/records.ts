/** Choosing the one value that stands for a period: in memory, and then across runs. */

import { fromHex, toHex } from "../bytes.js";
import { endOf } from "../calendar.js";
import { type Metric, NONE, type Subset } from "../descriptors.js";
import { MetricEncoder } from "../encoding/encoder.js";
import { keyedStreams, systemStream } from "../encoding/streams.js";
import { normalize, realOf, type Value } from "../encoding/values.js";
import { type Kept, type NoisyValue, type State, versionOf } from "./state.js";

const HASH_BYTES = 16;
const ARITHMETIC: Partial<Record<Metric["keep"], (a: number, b: number) => number>> = {
  sum: (a, b) => a + b,
  max: Math.max,
  min: Math.min,
};

/** The records of one metric and period that are not yet saved. */
export interface PendingValue {
  metric: Metric;
  period: number;
  value: Value;
  weight: number;
}

/** The same under its noise, so that it may be stored. Only `isTrue` must stay in memory. */
export interface Contribution extends Kept {
  fingerprint: string;
  period: number;
  run: string;
  isTrue: boolean;
}

export class RecordBuffer {
  #pending = new Map<string, PendingValue>();
  readonly #latest = new Map<Metric, { period: number; isSettled: boolean }>();

  get hasUnsaved(): boolean {
    return this.#pending.size > 0;
  }

  /** Whether to save at once: for a period's first value, and one that none can replace. */
  offer(metric: Metric, period: number, recorded: unknown): boolean {
    const latest = this.#latest.get(metric);
    const isFirst = latest?.period !== period;
    if (!isFirst && latest.isSettled) return false;
    // A running number is clamped only at the end.
    const number = ARITHMETIC[metric.keep] && realOf(recorded);
    const value = Number.isNaN(number) ? NONE : (number ?? normalize(metric.domain, recorded));
    const isSettled = metric.keep === "first" || (metric.keep === "any" && value === "true");
    if (!isFirst && metric.keep === "any" && !isSettled) return false;
    this.#latest.set(metric, { period, isSettled });
    this.#add({ metric, period, value, weight: 1 });
    return isFirst || isSettled;
  }

  take(): PendingValue[] {
    const taken = [...this.#pending.values()];
    this.#pending = new Map();
    return taken;
  }

  /** Undoes `take`, for values that could not be saved. */
  putBack(taken: PendingValue[]): void {
    for (const pending of [...taken, ...this.take()]) this.#add(pending);
  }

  clear(): void {
    this.take();
    this.#latest.clear();
  }

  #add(later: PendingValue): void {
    const { keep, name } = later.metric;
    const key = `${name} ${later.period}`;
    const earlier = this.#pending.get(key);
    if (!earlier) {
      this.#pending.set(key, later);
      return;
    }
    const first = earlier.value;
    const second = later.value;
    const arithmetic = ARITHMETIC[keep];
    if (!arithmetic && keep !== "union") {
      if (replaces(keep, second === "true", earlier, later)) earlier.value = second;
    } else if (first === NONE) earlier.value = second;
    else if (arithmetic && second !== NONE) earlier.value = arithmetic(+first, +second);
    else if (second instanceof Set) for (const code of second) (first as Set<string>).add(code);
    earlier.weight += later.weight;
  }
}

type Weighted = { weight: number };

function replaces(
  keep: Metric["keep"],
  isTrue: boolean,
  earlier: Weighted,
  later: Weighted,
): boolean {
  if (keep !== "sample") return keep === "last" || (keep === "any" && isTrue);
  return systemStream(16).belowBig(BigInt(earlier.weight + later.weight)) < later.weight;
}

export function noisyValue(metric: Metric, secret: string, value: Value): NoisyValue {
  const encoder = new MetricEncoder(metric, fromHex(secret));
  const { cohort, bits } = encoder.encode(value);
  const id = metric.value_limit ? encoder.responseId(value) : undefined;
  return { cohort, bits: toHex(bits), id };
}

export function contribution(pending: PendingValue, secret: string, run: string): Contribution {
  const { metric, period, value, weight } = pending;
  const { keep, fingerprint } = metric;
  let total: string[] | undefined;
  if (value !== NONE && ARITHMETIC[keep]) total = [`${value}`]; // JSON has no infinity.
  if (value !== NONE && keep === "union") total = sketchOf(metric, secret, value as Set<string>);
  return {
    fingerprint,
    period,
    run,
    isTrue: keep === "any" && value === "true",
    ends: endOf(metric.period, period),
    keep,
    weight: keep === "sample" ? weight : 1,
    noisy: noisyValue(metric, secret, total ? valueOfTotal(metric, secret, total) : value),
    total,
  };
}

/** Stores a value under its noise. That opens no period, and reveals and costs nothing. */
export function keepValue(state: State, metric: Metric, later: Contribution): void {
  const { open, closed, kept } = versionOf(state, metric);
  const { period, ends, keep } = later;
  const owner = open[period]?.isWithdrawn ? undefined : open[period]?.run;
  if (closed[period] || (owner && owner !== later.run)) return;
  const earlier = kept[period];
  let { noisy, weight, total } = later;
  const arithmetic = ARITHMETIC[keep];
  if (earlier?.total && earlier.keep === keep) {
    if (!total) return;
    total = arithmetic
      ? [`${arithmetic(Number(earlier.total[0]), Number(total[0]))}`]
      : smallest(metric, [...earlier.total, ...total]);
    noisy = noisyValue(metric, state.secret, valueOfTotal(metric, state.secret, total));
  } else if (earlier && !total) {
    if (!replaces(keep, later.isTrue, earlier, later)) noisy = earlier.noisy;
    if (keep === "sample") weight += earlier.weight;
  }
  kept[period] = { ends, keep, weight, noisy, total };
}

/**
 * A bottom-k sketch: the entries with the smallest keyed hashes are a uniform sample. An entry is
 * an item's keyed hash, and then its code under a mask that the hash keys.
 */
function sketchOf(metric: Metric, secret: string, codes: Set<string>): string[] {
  const ranks = keyedStreams("item", fromHex(secret), metric.fingerprint);
  const ranked = [...codes].map((code) => toHex(ranks(fromHex(code)).bytes(HASH_BYTES)) + code);
  return smallest(metric, ranked).map(
    (entry) => entry.slice(0, 2 * HASH_BYTES) + masked(metric, secret, entry),
  );
}

/** This many entries are enough to tell the three size classes apart. */
const smallest = (metric: Metric, entries: string[]): string[] =>
  [...new Set(entries)].sort().slice(0, 2 * (metric.mechanism as Subset).max_items + 1);

/** The entry's code, with the mask put on or taken off. */
function masked(metric: Metric, secret: string, entry: string): string {
  const bytes = fromHex(entry);
  const masks = keyedStreams("mask", fromHex(secret), metric.fingerprint);
  const mask = masks(bytes.subarray(0, HASH_BYTES));
  return toHex(bytes.subarray(HASH_BYTES).map((byte) => byte ^ mask.byte()));
}

function valueOfTotal(metric: Metric, secret: string, total: string[]): Value {
  if (metric.keep !== "union") return normalize(metric.domain, Number(total[0]));
  return new Set(total.map((entry) => masked(metric, secret, entry)));
}
