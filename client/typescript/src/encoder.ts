/** The entry point for the stateless `Encoder`. */

import type { Metric, Metrics } from "./descriptors.js";
import { type Encoded, MetricEncoder, SECRET_BYTES } from "./encoding/encoder.js";
import { normalize, type Value } from "./encoding/values.js";
import { checkedFile } from "./options.js";
import { check } from "./problems.js";

export type { Encoded };

const MOST_RECENT = 16;

/** The key alone fixes the noise. Recent responses only save deriving it again. */
class CachingEncoder extends MetricEncoder {
  readonly #recent = new Map<string, unknown>();

  protected override memoized(point: Value, name: string): unknown {
    let response = this.#recent.get(name);
    if (response === undefined) {
      response = super.memoized(point, name);
      if (this.#recent.size >= MOST_RECENT) this.#recent.clear();
      this.#recent.set(name, response);
    }
    return response;
  }
}

/**
 * Encodes one metric for the device that holds `secret`. It keeps no budget and no count of
 * values, so the caller answers for how often it reports. `Client` does that for an app.
 */
export class Encoder<Values, Name extends keyof Values> {
  readonly #metric: Metric;
  readonly #encoder: MetricEncoder;

  constructor(metrics: Metrics<Values, unknown>, name: Name, secret: Uint8Array) {
    const metric = checkedFile(metrics).metrics.find((each) => each.name === name);
    check(metric, "No metric has that name.");
    check(
      secret instanceof Uint8Array && secret.length >= SECRET_BYTES,
      "The secret must be 32 random bytes or more.",
    );
    this.#metric = metric;
    this.#encoder = new CachingEncoder(metric, secret);
  }

  encode(value: Values[Name] | null | undefined): Encoded {
    return this.#encoder.encode(normalize(this.#metric.domain, value));
  }
}
