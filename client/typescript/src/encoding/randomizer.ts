import { packed } from "../bytes.js";
import type { Metric, Thresholds } from "../descriptors.js";
import type { Stream } from "./streams.js";
import type { Value } from "./values.js";

/** One mechanism on one device. */
export interface Randomizer<Response = unknown> {
  /** The point that stands for a value, if not itself. Each point has its own permanent noise. */
  snap?(value: Value): Value;
  /** The response that all reports of this point are made from. */
  permanent(point: Value, stream: Stream): Response;
  /** One report's bits. It sees the permanent response only, never the value. */
  fresh(response: Response, stream: Stream): Uint8Array;
}

/** One stage of randomized response among `size` values. */
export const respond = (index: number, size: number, keep: number, stream: Stream): number =>
  stream.happens(keep) ? index : stream.below(size);

export function directRandomizer(
  metric: Metric,
  size: number,
  keep: Thresholds,
  indexOf: (point: Value) => number,
): Randomizer<number> {
  return {
    permanent: (point, stream) => respond(indexOf(point), size, keep[0], stream),
    fresh: (index, stream) => packed(metric.bits, respond(index, size, keep[1], stream)),
  };
}
