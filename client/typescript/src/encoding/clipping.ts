/** Shortening a vector to the same doubles in every language. */

const SPLITTER = 2 ** 27 + 1;

/** A square as the exact sum of two doubles (Dekker, 1971). */
function square(number: number): [number, number] {
  const spread = SPLITTER * number;
  const high = spread - (spread - number);
  const low = number - high;
  const rounded = number * number;
  return [rounded, high * high - rounded + 2 * high * low + low * low];
}

/** With twice a double's precision. Engines differ in the last digits of `Math.hypot`. */
function norm(vector: number[]): number {
  const largest = Math.max(...vector.map(Math.abs));
  const scale = 2 ** Math.max(-1000, Math.min(1000, Math.round(Math.log2(largest))));
  let sum = 0;
  let error = 0;
  for (const entry of vector) {
    const [high, low] = square(entry / scale);
    const next = sum + high;
    error += Math.max(sum, high) - next + Math.min(sum, high) + low;
    sum = next;
  }
  const root = Math.sqrt(sum);
  const [high, low] = square(root);
  return root && (root + (sum - high - low + error) / (2 * root)) * scale;
}

export function clipped(vector: number[], maxNorm: number): number[] {
  if (norm(vector) <= maxNorm) return vector;
  const largest = Math.max(...vector.map(Math.abs));
  const direction = vector.map((entry) => entry / largest);
  const scale = Float64Array.of(maxNorm / norm(direction));
  for (;;) {
    const scaled = direction.map((entry) => entry * scale[0]! + 0);
    if (norm(scaled) <= maxNorm) return scaled;
    new BigUint64Array(scale.buffer)[0]!--; // The next double toward zero.
  }
}
