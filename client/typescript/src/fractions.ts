export type Fraction = readonly [numerator: bigint, denominator: bigint];

export const parseFraction = (text: string): Fraction =>
  text.split("/").map(BigInt) as [bigint, bigint];

/** `first + times * second`, in lowest terms. */
export function addFractions(first: string, second: string, times = 1): string {
  const [a, b] = parseFraction(first);
  const [c, d] = parseFraction(second);
  const numerator = a * d + BigInt(times) * c * b;
  let divisor = b * d;
  let rest = numerator < 0n ? -numerator : numerator;
  while (rest) [divisor, rest] = [rest, divisor % rest];
  return `${numerator / divisor}/${(b * d) / divisor}`;
}

export function fractionToNumber(text: string): number {
  const [numerator, denominator] = parseFraction(text);
  return Number(numerator) / Number(denominator);
}
