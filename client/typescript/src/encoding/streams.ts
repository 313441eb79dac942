/** Sources of random bytes, and exact draws from them. Specified in docs/specification.md. */

import { Keccak } from "@noble/hashes/sha3.js";
import { packed, setBit, toHex, toUtf8 } from "../bytes.js";

/** A probability is held as a threshold: it happens when a 32-bit word is below it. */
export const CERTAIN = 2 ** 32;
const SHAKE_BLOCK = 136;
const SYSTEM_BLOCK = 4096;

type Block = Uint8Array<ArrayBuffer>;

export class Stream {
  readonly #block: Block;
  #at: number;
  readonly #refill: (block: Block) => unknown;

  constructor(size: number, refill: (block: Block) => unknown) {
    this.#block = new Uint8Array(size);
    this.#at = size;
    this.#refill = refill;
  }

  byte(): number {
    if (this.#at === this.#block.length) {
      this.#refill(this.#block);
      this.#at = 0;
    }
    return this.#block[this.#at++]!;
  }

  bytes(count: number): Uint8Array {
    return new Uint8Array(count).map(() => this.byte());
  }

  /** Big-endian. */
  number(bytes: number): number {
    let number = 0;
    for (let read = 0; read < bytes; read++) number = number * 256 + this.byte();
    return number;
  }

  happens(threshold: number): boolean {
    return this.number(4) < threshold;
  }

  /** Exactly uniform, for a bound of up to 2^32. */
  below(bound: number): number {
    const bits = 32 - Math.clz32(bound - 1);
    const mask = bits && -1 >>> (32 - bits);
    for (;;) {
      const draw = (this.number((bits + 7) >> 3) & mask) >>> 0;
      if (draw < bound) return draw;
    }
  }

  /** The same draws as `below`, for any bound. */
  belowBig(bound: bigint): bigint {
    if (bound <= CERTAIN) return BigInt(this.below(Number(bound)));
    const bits = (bound - 1n).toString(2).length;
    for (;;) {
      let draw = 0n;
      for (let left = (bits + 7) >> 3; left > 0; left -= 4) {
        const bytes = Math.min(left, 4);
        draw = (draw << BigInt(8 * bytes)) | BigInt(this.number(bytes));
      }
      draw = BigInt.asUintN(bits, draw);
      if (draw < bound) return draw;
    }
  }

  /** Independent bits. A word's first byte settles one 255 times in 256, so only a tie reads on. */
  coins(count: number, threshold: number): Uint8Array {
    const first = (threshold / 2 ** 24) | 0;
    const rest = threshold % 2 ** 24;
    const coins = new Uint8Array((count + 7) >> 3);
    const ties: number[] = [];
    // `byte` is spelled out, since most of a wide report's time goes here.
    const block = this.#block;
    const size = block.length | 0;
    let at = this.#at | 0;
    for (let bit = (count - 1) | 0, byte = 0; bit >= 0; bit--) {
      if (at === size) {
        this.#refill(block);
        at = 0;
      }
      const excess = block[at++]! - first;
      if (excess === 0 && rest) ties.push(bit);
      byte = (byte << 1) | (excess >>> 31);
      if ((bit & 7) === 0) coins[bit >> 3] = byte;
    }
    this.#at = at;
    for (const bit of ties) setBit(coins, bit, this.number(3) < rest);
    return coins;
  }
}

export const randomHex = (bytes: number): string =>
  toHex(crypto.getRandomValues(new Uint8Array(bytes)));

/** Each has its own block, so that no unused bytes outlive it, as in a start-up snapshot. */
export const systemStream = (size = SYSTEM_BLOCK): Stream =>
  new Stream(size, (block) => crypto.getRandomValues(block));

type Part = string | Uint8Array;

/** The class alone is a tenth smaller than the library's own `shake256`. */
const shake256 = () => new Keccak(SHAKE_BLOCK, 0x1f, 32, true);

const squeezed = (shake: Keccak): Stream =>
  new Stream(SHAKE_BLOCK, (block) => shake.xofInto(block));

export const shakeStream = (key: Uint8Array): Stream => squeezed(shake256().update(key));

function absorb(shake: Keccak, parts: Part[]): Keccak {
  for (const part of parts) {
    const data = typeof part === "string" ? toUtf8(part) : part;
    shake.update(packed(32, data.length).reverse()).update(data);
  }
  return shake;
}

/** Gives SHAKE-256 of the purpose, these parts and any further ones, each after its length. */
export function keyedStreams(purpose: string, ...parts: Part[]): (...more: Part[]) => Stream {
  const shake = absorb(shake256(), [`hushtally ${purpose}`, ...parts]);
  return (...more) => squeezed(absorb(shake.clone(), more));
}

/** From half of the time to all of it. */
export const jittered = (wait: number): number => (wait * (1 + systemStream(1).byte() / 256)) / 2;
