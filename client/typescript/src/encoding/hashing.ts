/** Where a value's bits lie in each cohort's filter. Specified in docs/specification.md. */

import { hash128x64 } from "murmur-hash";

const SEED = 0x48555348;

/** Two 64-bit words in hexadecimal: a start and a stride, from which all positions follow. */
export const digest = (data: Uint8Array): string => hash128x64(data, { seed: SEED }) as string;

/** A position below `size`. Hash j of cohort c has the index c * hashes + j. */
export function position(digested: string, index: number, size: number): number {
  const words = BigInt(`0x${digested}`);
  let word = BigInt.asUintN(64, (words >> 64n) + BigInt(index) * (words | 1n));
  word = BigInt.asUintN(64, (word ^ (word >> 30n)) * 0xbf58476d1ce4e5b9n);
  word = BigInt.asUintN(64, (word ^ (word >> 27n)) * 0x94d049bb133111ebn);
  return Math.floor((Number(word >> 32n) * size) / 2 ** 32);
}
