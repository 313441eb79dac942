/** As much of Binary HTTP (RFC 9292) as a client needs. */

import { concatBytes } from "@noble/hashes/utils.js";
import { fromUtf8, packed, toUtf8 } from "../bytes.js";

const KNOWN_LENGTH_RESPONSE = 1;
const INDETERMINATE_RESPONSE = 3;

/** After its length in QUIC's form, where the top two bits give the number of bytes. */
function prefixed(part: string | Uint8Array): Uint8Array {
  const data = typeof part === "string" ? toUtf8(part) : part;
  const scale = Number(data.length >= 1 << 6) + Number(data.length >= 1 << 14);
  const bits = 8 << scale;
  return concatBytes(packed(bits, data.length + scale * 2 ** (bits - 2)).reverse(), data);
}

/** A known-length POST. `fields` are names and values in turn. */
export function postRequest(path: string, fields: string[], content: Uint8Array): Uint8Array {
  const parts = ["POST", "https", "", path, concatBytes(...fields.map(prefixed)), content, ""];
  return concatBytes(Uint8Array.of(0), ...parts.map(prefixed));
}

/** The final status, and the wait that Retry-After asks for. Throws for what is no response. */
export function readResponse(data: Uint8Array): { status: number; wait: number } {
  let at = 0;

  function take(count: number): Uint8Array {
    at += count;
    if (at > data.length) throw new RangeError("The message is cut short.");
    return data.subarray(at - count, at);
  }

  function integer(): number {
    const first = take(1)[0]!;
    return take((1 << (first >> 6)) - 1).reduce((sum, byte) => sum * 256 + byte, first & 63);
  }

  const text = () => fromUtf8(take(integer()));
  const framing = integer();
  if (framing !== KNOWN_LENGTH_RESPONSE && framing !== INDETERMINATE_RESPONSE) {
    throw new RangeError("The message is no response.");
  }
  for (;;) {
    const status = integer();
    let wait = 0;
    // A message may end before its fields.
    const length = at < data.length && framing === KNOWN_LENGTH_RESPONSE ? integer() : data.length;
    for (const end = Math.min(at + length, data.length); at < end; ) {
      const name = text().toLowerCase();
      if (!name) break;
      const value = text();
      if (name === "retry-after") wait = Number(value) * 1000;
    }
    if (status >= 200) return { status, wait };
  }
}
