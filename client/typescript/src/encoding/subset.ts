/** A set, as a random subset of bits that is likelier if it intersects the set's own bits. */

import { fromHex, hasBit, setBit, toHex, withBits } from "../bytes.js";
import { type DomainOf, type Metric, NONE, type Subset } from "../descriptors.js";
import { position } from "./hashing.js";
import { type Randomizer, respond } from "./randomizer.js";
import { type Stream, shakeStream } from "./streams.js";
import { codeOf } from "./values.js";

const SIZE_CLASSES = 3;
const KEY_BYTES = 16;

/** A response is a size class, or a subset. */
export function subsetRandomizer(
  metric: Metric,
  mechanism: Subset,
  cohort: number,
  device: Stream,
): Randomizer<number | Uint8Array> {
  const { item } = metric.domain as DomainOf<"set">;
  const { max_items: most, item_bits: itemBits, keep, size_keep: sizeKeep } = mechanism;
  const universe = itemBits + most;
  const cutKey = toHex(device.bytes(KEY_BYTES));
  // Drawn with the permanent noise, it would show in the clear when the value changes.
  const givesSize = device.happens(mechanism.size_threshold);
  const ranked = (code: string) =>
    toHex(shakeStream(fromHex(cutKey + code)).bytes(KEY_BYTES)) + code;

  function filled(start: number[], stream: Stream): Uint8Array {
    const subset = withBits(metric.bits, start);
    for (let size = start.length; size < mechanism.subset_size; ) {
      const bit = stream.below(universe);
      if (!hasBit(subset, bit)) size++;
      setBit(subset, bit);
    }
    return subset;
  }

  function heldBits(codes: string[]): number[] {
    const bits = codes.map((code) =>
      "labels" in item ? Number.parseInt(code, 16) : position(code, cohort, itemBits),
    );
    const held = [...new Set(bits)].sort((a, b) => a - b);
    for (let padding = itemBits; held.length < most; padding++) held.push(padding);
    return held;
  }

  return {
    /** The size class, and then the codes of the items that are left after the cut. */
    snap(value) {
      let codes = value instanceof Set ? [...value] : [codeOf(item, NONE)];
      const sizeClass = Number(codes.length > most) + Number(codes.length > 2 * most);
      if (sizeClass) {
        const first = codes.map(ranked).sort().slice(0, most);
        codes = first.map((entry) => entry.slice(2 * KEY_BYTES));
      }
      return [`${sizeClass}`, ...codes.sort()];
    },
    permanent(point, stream) {
      const [sizeClass, ...codes] = point as string[];
      if (metric.value_limit ? givesSize : stream.happens(mechanism.size_threshold)) {
        return respond(Number(sizeClass), SIZE_CLASSES, sizeKeep[0], stream);
      }
      if (!stream.happens(keep[0])) return filled([], stream);
      const held = heldBits(codes);
      for (;;) {
        const subset = filled([held[stream.below(most)]!], stream);
        // A subset with n held bits can arise in n ways, so it is accepted once in n.
        if (!stream.below(held.filter((bit) => hasBit(subset, bit)).length)) return subset;
      }
    },
    fresh(response, stream) {
      if (typeof response !== "number") {
        return stream.happens(keep[1]) ? response.slice() : filled([], stream);
      }
      const sizeClass = respond(response, SIZE_CLASSES, sizeKeep[1], stream);
      return withBits(metric.bits, [universe + sizeClass]);
    },
  };
}
