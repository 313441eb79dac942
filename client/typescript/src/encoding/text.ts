/** Anything as text, just as the Python client makes it. Specified in docs/specification.md. */

import { fromUtf8 } from "../bytes.js";
import { NONE } from "../descriptors.js";

const MAX_CODE_POINTS = 4096;
const WHITE_SPACE = /\p{White_Space}/u;

/** Not `trim`, which also takes U+FEFF and leaves U+0085. */
function trimmed(text: string): string {
  let start = 0;
  let end = text.length;
  while (start < end && WHITE_SPACE.test(text[start]!)) start++;
  while (start < end && WHITE_SPACE.test(text[end - 1]!)) end--;
  return text.slice(start, end);
}

function cut(text: string): string {
  if (text.length <= MAX_CODE_POINTS) return text;
  return [...text.slice(0, 2 * MAX_CODE_POINTS)].slice(0, MAX_CODE_POINTS).join("");
}

export function normalizeText(text: string): string {
  if (text.length <= MAX_CODE_POINTS && !/[^ -~]|^ | $/.test(text)) return text;
  const composed = cut(trimmed(text)).normalize("NFC");
  return trimmed(cut(composed.replace(/\p{Surrogate}/gu, "?")));
}

/** A safe integer as Python's int, and any other number as its float. */
function numberText(number: number): string {
  const size = Math.abs(number);
  if (Number.isSafeInteger(number)) return `${number}`;
  if (!Number.isFinite(number)) return `${number}`.toLowerCase().replace("inity", "");
  if (size < 1e-4 || size >= 1e16) return number.toExponential().replace(/(e.)(\d)$/, "$10$2");
  return Number.isInteger(number) ? `${number}.0` : `${number}`;
}

export function textOf(recorded: unknown): string {
  if (typeof recorded === "string") return normalizeText(recorded);
  if (typeof recorded === "number") return numberText(recorded);
  if (typeof recorded === "bigint") return `${recorded}`;
  if (typeof recorded === "boolean") return recorded ? "True" : "False";
  return recorded instanceof Uint8Array ? normalizeText(fromUtf8(recorded)) : NONE;
}
