/** One device's values to noisy bits, with no stored state. */

import { asciiJson, toHex } from "../bytes.js";
import type { Metric } from "../descriptors.js";
import {
  gaussianRandomizer,
  laplaceRandomizer,
  partitionedRandomizer,
} from "./numeric-mechanisms.js";
import { directRandomizer, type Randomizer } from "./randomizer.js";
import { keyedStreams, type Stream, systemStream } from "./streams.js";
import { subsetRandomizer } from "./subset.js";
import { bitVectorRandomizer, hadamardRandomizer, listedIndex } from "./text-mechanisms.js";
import type { Value } from "./values.js";

export const SECRET_BYTES = 32;

export interface Encoded {
  cohort: number;
  bits: Uint8Array;
}

/** `device` gives the same bytes each time on this device, whatever its values. */
function randomizerFor(metric: Metric, cohort: number, device: Stream): Randomizer {
  const { mechanism } = metric;
  switch (mechanism.name) {
    case "direct":
      return directRandomizer(metric, mechanism.size, mechanism.keep, (point) =>
        listedIndex(metric.domain, point),
      );
    case "hcms":
      return hadamardRandomizer(metric, mechanism.flip, cohort, device);
    case "dither":
    case "square_wave":
      return partitionedRandomizer(metric, mechanism, cohort, device);
    case "laplace":
      return laplaceRandomizer(metric, mechanism, cohort, device);
    case "gaussian":
      return gaussianRandomizer(metric, mechanism);
    case "subset":
      return subsetRandomizer(metric, mechanism, cohort, device);
    default:
      return bitVectorRandomizer(metric, mechanism, cohort);
  }
}

const named = (point: Value): string =>
  typeof point === "string" ? point : typeof point === "number" ? `${point}` : asciiJson(point);

export class MetricEncoder {
  readonly #metric: Metric;
  readonly #secret: Uint8Array;
  readonly #fresh: Stream;
  readonly #cohort: number;
  readonly #randomizer: Randomizer;
  readonly #permanent: (point: string) => Stream;

  /** Only test vectors give `fresh`. The public API takes no seed. */
  constructor(metric: Metric, secret: Uint8Array, fresh = systemStream()) {
    this.#metric = metric;
    this.#secret = secret;
    this.#fresh = fresh;
    this.#cohort = this.#keyed("cohort")().below(metric.cohorts);
    this.#randomizer = randomizerFor(metric, this.#cohort, this.#keyed("device")());
    this.#permanent = this.#keyed("permanent");
  }

  encode(value: Value): Encoded {
    const metric = this.#metric;
    const fresh = this.#fresh;
    // Under a crowd, a lasting cohort, sketch row or rounding offset would link a device's reports.
    const cohort = metric.crowd ? fresh.below(metric.cohorts) : this.#cohort;
    const randomizer = metric.crowd ? randomizerFor(metric, cohort, fresh) : this.#randomizer;
    const point = randomizer.snap?.(value) ?? value;
    const response = metric.value_limit
      ? this.memoized(point, named(point))
      : randomizer.permanent(point, fresh);
    return { cohort, bits: randomizer.fresh(response, fresh) };
  }

  /** Equal for two values just when they share their permanent noise. Never to be sent. */
  responseId(value: Value): string {
    const point = this.#randomizer.snap?.(value) ?? value;
    return toHex(this.#keyed("identity")(named(point)).bytes(16));
  }

  protected memoized(point: Value, name: string): unknown {
    return this.#randomizer.permanent(point, this.#permanent(name));
  }

  #keyed(purpose: string) {
    return keyedStreams(purpose, this.#secret, this.#metric.fingerprint);
  }
}
