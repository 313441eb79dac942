/**
 * Exact samplers of integer noise, after Canonne, Kamath and Steinke (2020). Permanent noise is
 * redrawn from a keyed stream, so the order and the bounds of the draws are frozen.
 */

import type { Fraction } from "../fractions.js";
import type { Stream } from "./streams.js";

/** An integer x, with probability proportional to exp(-|x| / scale). */
export function discreteLaplace([numerator, denominator]: Fraction, stream: Stream): bigint {
  for (;;) {
    let magnitude = stream.belowBig(numerator);
    if (!bernoulliExp(magnitude, numerator, stream)) continue;
    while (bernoulliExp(1n, 1n, stream)) magnitude += numerator;
    magnitude /= denominator;
    if (!stream.below(2)) return magnitude;
    // Minus zero is thrown away, or zero would be twice as likely as it should be.
    if (magnitude) return -magnitude;
  }
}

/** An integer x, with probability proportional to exp(-x^2 / (2 sigma^2)). */
export function discreteGaussian(sigma: bigint, stream: Stream): bigint {
  const variance = sigma * sigma;
  const scale = sigma + 1n;
  const divisor = 2n * variance * scale * scale;
  for (;;) {
    const proposal = discreteLaplace([scale, 1n], stream);
    const gap = (proposal < 0n ? -proposal : proposal) * scale - variance;
    let rate = gap * gap;
    while (rate > divisor && bernoulliExp(1n, 1n, stream)) rate -= divisor;
    if (rate <= divisor && bernoulliExp(rate, divisor, stream)) return proposal;
  }
}

/**
 * True with probability exp(-rate), for a rate up to 1. Trial k passes with probability rate / k.
 * The result is whether the first to fail is odd.
 */
function bernoulliExp(numerator: bigint, denominator: bigint, stream: Stream): boolean {
  if (!numerator) return true;
  let trial = numerator === denominator ? 2 : 1;
  while (stream.belowBig(denominator * BigInt(trial)) < numerator) trial++;
  return trial % 2 === 1;
}
