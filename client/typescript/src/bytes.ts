const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export const toUtf8 = (text: string): Uint8Array<ArrayBuffer> => encoder.encode(text);
export const fromUtf8 = (bytes: Uint8Array): string => decoder.decode(bytes);

export const toHex = (bytes: Uint8Array): string =>
  bytes.reduce((text, byte) => text + (256 + byte).toString(16).slice(1), "");
export const fromHex = (text: string): Uint8Array =>
  Uint8Array.from(text.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));

/** Compact, and with every character outside printable ASCII escaped, as Python writes it. */
export function asciiJson(value: unknown): string {
  return JSON.stringify(value).replace(
    /[^ -~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Bit i is bit i % 8 of byte i / 8, from the least significant. */
export const hasBit = (bytes: Uint8Array, bit: number): boolean =>
  ((bytes[bit >> 3]! >> (bit & 7)) & 1) === 1;

export function setBit(bytes: Uint8Array, bit: number, isSet = true): void {
  bytes[bit >> 3] = (bytes[bit >> 3]! & ~(1 << (bit & 7))) | (Number(isSet) << (bit & 7));
}

export function withBits(length: number, bits: Iterable<number>): Uint8Array {
  const bytes = new Uint8Array((length + 7) >> 3);
  for (const bit of bits) setBit(bytes, bit);
  return bytes;
}

/** Little-endian, for numbers below 2^32. */
export function packed(length: number, number: number): Uint8Array {
  const bytes = new Uint8Array((length + 7) >> 3);
  for (let at = 0; at < bytes.length; at++) bytes[at] = number >>> (8 * at);
  return bytes;
}
