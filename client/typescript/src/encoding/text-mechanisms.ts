/** The mechanisms of listed values, text and pairs. */

import { packed, setBit, toUtf8, withBits } from "../bytes.js";
import {
  type BitVector,
  type Domain,
  type DomainOf,
  type Metric,
  NONE,
  type Thresholds,
} from "../descriptors.js";
import { digest, position } from "./hashing.js";
import type { Randomizer } from "./randomizer.js";
import type { Stream } from "./streams.js";
import { CUT_MARK, indexIn, type Value } from "./values.js";

const ROWS_PER_LEVEL = 128;
const COHORT_CYCLE = 8;
// These bytes never occur in UTF-8, so no text is spelled like them.
const PADDING = 0xff;
const NONE_SPELLING = 0xfe;
const EMPTY_SPELLING = 0xfd;

const partsOf = (value: Value): string[] => (value === NONE ? [NONE, NONE] : (value as string[]));

/** Of a listed value, or of a listed pair, row by row. */
export function listedIndex(domain: Domain, value: Value): number {
  if ("labels" in domain) return indexIn(domain.labels, value)!;
  const [first, second] = (domain as DomainOf<"pair">).parts as DomainOf<"category">[];
  const [row, column] = partsOf(value);
  return listedIndex(first!, row!) * second!.labels.length + listedIndex(second!, column!);
}

/** Either part alone, or else a label that no other pair has. */
function pairView(value: Value, cohort: number): string {
  const parts = partsOf(value);
  const part = parts[cohort % COHORT_CYCLE];
  if (part !== undefined || value === NONE) return part ?? NONE;
  return parts.map((text) => text.replace(/[\\|]/g, "\\$&")).join(" | ");
}

function spelling(value: string, maxLength: number): number[] {
  if (value === NONE || !value) return [value ? NONE_SPELLING : EMPTY_SPELLING];
  const bytes = [...toUtf8(value)];
  if (!value.endsWith(CUT_MARK) || bytes.length < maxLength) return bytes;
  const kept = bytes.slice(0, -toUtf8(CUT_MARK).length);
  return Array.from({ length: maxLength + 1 }, (_, at) => kept[at] ?? PADDING);
}

function prefixPosition(spelled: number[], cohort: number, bits: number): number {
  const prefix = spelled.slice(0, Math.floor(cohort / ROWS_PER_LEVEL) + 1);
  const ends = prefix.length === spelled.length;
  const last = prefix.pop()!;
  const stem = digest(new Uint8Array([...prefix, Number(ends)]));
  return (position(stem, cohort % ROWS_PER_LEVEL, bits) + last) % bits;
}

/** Distinct, and in rising order. */
function truePositions(metric: Metric, noise: BitVector, value: Value, cohort: number): number[] {
  const { domain, bits } = metric;
  if (noise.name === "unary") return [listedIndex(domain, value)];
  const text = domain.type === "pair" ? pairView(value, cohort) : (value as string);
  if (domain.type === "short_text" && cohort < domain.max_length * ROWS_PER_LEVEL) {
    return [prefixPosition(spelling(text, domain.max_length), cohort, bits)];
  }
  const digested = digest(toUtf8(text));
  const positions: number[] = [];
  for (let hash = 0; hash < noise.hashes; hash++) {
    const bit = position(digested, cohort * noise.hashes + hash, bits);
    if (!positions.includes(bit)) positions.push(bit);
  }
  return positions.sort((a, b) => a - b);
}

export function bitVectorRandomizer(
  metric: Metric,
  noise: BitVector,
  cohort: number,
): Randomizer<Uint8Array> {
  return {
    permanent(point, stream) {
      const positions = truePositions(metric, noise, point, cohort);
      if (!noise.permanent_rise && !noise.permanent_drop) return withBits(metric.bits, positions);
      const response = stream.coins(metric.bits, noise.permanent_rise);
      for (const bit of positions) setBit(response, bit, !stream.happens(noise.permanent_drop));
      return response;
    },
    fresh(response, stream) {
      const rises = stream.coins(metric.bits, noise.fresh_rise);
      const areEqual = noise.fresh_drop === noise.fresh_rise;
      const drops = areEqual ? rises : stream.coins(metric.bits, noise.fresh_drop);
      for (let at = 0; at < rises.length; at++) {
        rises[at] = (rises[at]! & ~response[at]!) | (response[at]! & ~drops[at]!);
      }
      return rises;
    },
  };
}

export function hadamardRandomizer(
  metric: Metric,
  flip: Thresholds,
  cohort: number,
  device: Stream,
): Randomizer<number> {
  const rowBits = 1 << (metric.bits - 1);
  // Drawn with the permanent noise, it would show in the clear when the value changes.
  const keptCoefficient = device.below(rowBits);
  return {
    permanent(point, stream) {
      const coefficient = metric.value_limit ? keptCoefficient : stream.below(rowBits);
      let sign = 0;
      const place = position(digest(toUtf8(point as string)), cohort, rowBits);
      for (let common = place & coefficient; common; common >>= 1) sign ^= common & 1;
      return ((coefficient << 1) | sign) ^ Number(stream.happens(flip[0]));
    },
    fresh: (response, stream) => packed(metric.bits, response ^ Number(stream.happens(flip[1]))),
  };
}
