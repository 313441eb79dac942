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
    if (!survivesUpToOne(magnitude, numerator, stream)) continue;
    while (survivesUpToOne(1n, 1n, stream)) magnitude += numerator;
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
    while (rate > divisor && survivesUpToOne(1n, 1n, stream)) rate -= divisor;
    if (rate <= divisor && survivesUpToOne(rate, divisor, stream)) return proposal;
  }
}

/** True with probability exp(-rate): trial k passes with rate / k, and the first to fail is odd. */
function survivesUpToOne(numerator: bigint, denominator: bigint, stream: Stream): boolean {
  if (!numerator) return true;
  let trial = numerator === denominator ? 2 : 1;
  while (stream.belowBig(denominator * BigInt(trial)) < numerator) trial++;
  return trial % 2 === 1;
}
