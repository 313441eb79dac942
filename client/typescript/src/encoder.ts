import type { Metric, Metrics } from "./descriptors.js";
import { type Encoded, MetricEncoder, SECRET_BYTES } from "./encoding/encoder.js";
import { normalize } from "./encoding/values.js";
import { checkedFile } from "./options.js";
import { check } from "./problems.js";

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
    this.#encoder = new MetricEncoder(metric, secret);
  }

  encode(value: Values[Name] | null | undefined): Encoded {
    return this.#encoder.encode(normalize(this.#metric.domain, value));
  }
}
