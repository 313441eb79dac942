/** How anything that an app records becomes a value of a domain. Specified in docs/specification.md. */

import { fromUtf8, toUtf8 } from "../bytes.js";
import { type Domain, NONE, OTHER } from "../descriptors.js";
import { clipped } from "./clipping.js";
import { digest } from "./hashing.js";
import { textOf } from "./text.js";

/** Text, a number, a pair, a vector, or the codes of a set's items. It shares nothing mutable. */
export type Value = string | number | string[] | number[] | Set<string>;

export const CUT_MARK = "…";
const MOST_ITEMS_READ = 100_000;

const indexes = new WeakMap<string[], Map<unknown, number>>();

export function indexIn(labels: string[], label: unknown): number | undefined {
  if (!indexes.has(labels)) indexes.set(labels, new Map(labels.map((each, at) => [each, at])));
  return indexes.get(labels)!.get(label);
}

/** NaN for all that is not a number. Adding turns minus zero into zero. */
export const realOf = (recorded: unknown): number =>
  typeof recorded === "number" || typeof recorded === "bigint" ? Number(recorded) + 0 : Number.NaN;

/** An item's index in the list, or else its digest, as 32 hexadecimal digits. */
export function codeOf(item: Domain, label: string): string {
  if (!("labels" in item)) return digest(toUtf8(label));
  return indexIn(item.labels, label)!.toString(16).padStart(32, "0");
}

/** Never throws: whether a device reports must not depend on its value. */
export function normalize(domain: Domain, recorded: unknown): Value {
  try {
    return recorded === null || recorded === undefined ? NONE : valueIn(domain, recorded);
  } catch {
    return NONE;
  }
}

function valueIn(domain: Domain, recorded: NonNullable<unknown>): Value {
  switch (domain.type) {
    case "text":
      return textOf(recorded);
    case "short_text":
      return shortened(textOf(recorded), domain.max_length);
    case "category": {
      const text = textOf(recorded);
      return indexIn(domain.labels, text) === undefined ? OTHER : text;
    }
    case "boolean": {
      const text = textOf(recorded);
      return /^(true|yes|1)$/i.test(text) ? "true" : /^(false|no|0)$/i.test(text) ? "false" : NONE;
    }
    case "number": {
      const number = realOf(recorded);
      return Number.isNaN(number) ? NONE : Math.min(Math.max(number, domain.low), domain.high);
    }
    case "buckets": {
      if (typeof recorded === "string") return domain.labels.includes(recorded) ? recorded : NONE;
      const number = realOf(recorded);
      if (Number.isNaN(number)) return NONE;
      const { edges, labels } = domain;
      let bucket = 0;
      while (bucket < edges.length - 2 && edges[bucket + 1]! <= number) bucket++;
      return labels[bucket]!;
    }
    case "vector": {
      const vector = entriesOf(recorded, domain.dimensions).map(realOf);
      return vector.length && vector.every(Number.isFinite)
        ? clipped(vector, domain.max_norm)
        : NONE;
    }
    case "pair": {
      if (!Array.isArray(recorded) || recorded.length !== 2) return NONE;
      const pair = domain.parts.map((part, at) => normalize(part, recorded[at]) as string);
      return pair.every((part) => part === NONE) ? NONE : pair;
    }
    case "set":
      return codesOf(domain.item, recorded);
  }
}

/** Longer text keeps the whole characters that fit, and gains a mark. */
function shortened(text: string, maxBytes: number): string {
  const data = toUtf8(text);
  if (text === NONE || data.length <= maxBytes) return text;
  let end = maxBytes;
  while (data[end]! >> 6 === 2) end--;
  return fromUtf8(data.subarray(0, end)) + CUT_MARK;
}

/** Empty for what is no vector of these dimensions. */
function entriesOf(recorded: NonNullable<unknown>, dimensions: string[]): unknown[] {
  if (typeof recorded !== "object" || recorded instanceof Uint8Array) return [];
  if (Array.isArray(recorded) || ArrayBuffer.isView(recorded)) {
    const entries = recorded as unknown[];
    return entries.length === dimensions.length ? Array.from(entries) : [];
  }
  const named = recorded as Record<string, unknown>;
  return dimensions.map((name) => (recorded instanceof Map ? recorded.get(name) : named[name]));
}

function codesOf(item: Domain, recorded: NonNullable<unknown>): Value {
  const isCollection =
    typeof recorded === "object" &&
    Symbol.iterator in recorded &&
    !(recorded instanceof Uint8Array);
  const codes = new Set<string>();
  let read = 0;
  for (const each of isCollection ? (recorded as Iterable<unknown>) : [recorded]) {
    const label = normalize(item, each) as string;
    if (label !== NONE) codes.add(codeOf(item, label));
    if (++read === MOST_ITEMS_READ) break;
  }
  return isCollection || codes.size ? codes : NONE;
}
