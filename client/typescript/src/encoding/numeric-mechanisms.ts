/** The mechanisms of numbers, histograms and vectors. */

import { packed } from "../bytes.js";
import {
  type DomainOf,
  type Gaussian,
  type Laplace,
  type Metric,
  NONE,
  type Partitioned,
} from "../descriptors.js";
import { parseFraction } from "../fractions.js";
import { discreteGaussian, discreteLaplace } from "./discrete-noise.js";
import { directRandomizer, type Randomizer } from "./randomizer.js";
import { CERTAIN, type Stream } from "./streams.js";
import { listedIndex } from "./text-mechanisms.js";
import type { Value } from "./values.js";

// A square wave's widths and shifts are in units of 1/BUCKET of a bucket.
const BUCKET = 1 << 16;
const GOLDEN_SECTION = 40_503;

const { floor, max, min } = Math;

/** Unbiased across devices, and always the same on one, so a drifting number keeps its noise. */
function rounding(metric: Metric, steps: number, device: Stream): (value: Value) => Value {
  const { low, high } = metric.domain as DomainOf<"number">;
  const offset = device.below(CERTAIN) / CERTAIN;
  return (value) =>
    typeof value === "number"
      ? min(steps, floor(((value - low) / (high - low)) * steps + offset))
      : NONE;
}

/** A cohort's number of cells, and the cell of each level. The level `levels` stands for None. */
export function partition(
  metric: Metric,
  mechanism: Partitioned,
  cohort: number,
): [count: number, cellOf: (level: number) => number] {
  const { levels, most_cells: most, none_apart: isApart } = mechanism;
  if (mechanism.name === "dither") {
    const { shifts } = mechanism;
    const none = isApart || cohort >= shifts ? most - 1 : 0;
    return [most, (level) => (level < levels ? floor((level + (cohort % shifts)) / shifts) : none)];
  }
  // A logarithm to base 2 that is linear between the powers of 2, and so needs only integers.
  const octaves = 31 - Math.clz32(mechanism.widest / BUCKET);
  const logWidest = (octaves - 1) * BUCKET + (mechanism.widest >> octaves);
  const logWidth = floor((logWidest * (2 * cohort + 1)) / (2 * metric.cohorts));
  const width = (BUCKET + (logWidth % BUCKET)) << floor(logWidth / BUCKET);
  const shift = floor((width * ((cohort * GOLDEN_SECTION) % BUCKET)) / BUCKET);
  const interval = (level: number) => floor((level * BUCKET + shift) / width);
  const count = min(most, interval(levels - 1) + 1 + Number(isApart));
  const none = isApart ? count - 1 : cohort % count;
  return [count, (level) => (level < levels ? interval(level) % (count - Number(isApart)) : none)];
}

export function partitionedRandomizer(
  metric: Metric,
  mechanism: Partitioned,
  cohort: number,
  device: Stream,
): Randomizer<number> {
  const [count, cellOf] = partition(metric, mechanism, cohort);
  const randomizer = directRandomizer(metric, count, mechanism.keep[count]!, (point) =>
    cellOf(typeof point === "number" ? point : mechanism.levels),
  );
  // Not the cell: cells are public, so a change of response would say where the value lies.
  randomizer.snap =
    mechanism.name === "dither"
      ? rounding(metric, mechanism.levels - 1, device)
      : (value) => (value === NONE ? NONE : listedIndex(metric.domain, value));
  return randomizer;
}

export function laplaceRandomizer(
  metric: Metric,
  mechanism: Laplace,
  cohort: number,
  device: Stream,
): Randomizer<number> {
  const { steps, reach } = mechanism;
  const [scale, permanentScale] = [mechanism.scale, mechanism.permanent_scale].map(parseFraction);
  return {
    snap: rounding(metric, steps, device),
    permanent(point, stream) {
      const level = typeof point === "number" ? point : cohort * steps;
      return level + (permanentScale![0] ? Number(discreteLaplace(permanentScale!, stream)) : 0);
    },
    fresh(response, stream) {
      const noise = stream.happens(mechanism.fresh_keep) ? 0 : discreteLaplace(scale!, stream);
      return packed(metric.bits, min(max(response + Number(noise) + reach, 0), steps + 2 * reach));
    },
  };
}

/** `Math.round` takes halves up. */
function roundHalfToEven(number: number): number {
  const rounded = Math.round(number);
  return rounded - number === 0.5 && rounded % 2 ? rounded - 1 : rounded;
}

export function gaussianRandomizer(metric: Metric, mechanism: Gaussian): Randomizer<number[]> {
  const { dimensions, max_norm: maxNorm } = metric.domain as DomainOf<"vector">;
  const { unit, presence, sigma, zero } = mechanism;
  return {
    permanent: (point) =>
      point === NONE
        ? Array(dimensions.length + 1).fill(0)
        : [
            ...(point as number[]).map((each) => roundHalfToEven((each / maxNorm) * unit)),
            presence,
          ],
    fresh(response, stream) {
      const bits = new Uint8Array(4 * response.length);
      response.forEach((coordinate, at) => {
        const noisy = coordinate + Number(discreteGaussian(BigInt(sigma), stream));
        bits.set(packed(32, min(max(noisy + zero, 0), 2 * zero - 1)), 4 * at);
      });
      return bits;
    },
  };
}
