/** Checking what an app gives a client, so that a mistake shows at once. */

import { DAY_MS } from "./calendar.js";
import { plainUploader } from "./delivery/bundles.js";
import { type Send, UPLOAD_PATH, type Uploader } from "./delivery/delivery.js";
import { DESCRIPTOR_FORMAT, type Descriptors, OTHER } from "./descriptors.js";
import { normalizeText } from "./encoding/text.js";
import { check } from "./problems.js";

const ENDPOINT = /^https?:\/\/[^\s@/?#]+(\/[^\s?#]*)?$/;
/** At most 64 characters, all printable. */
const SEGMENT_TEXT = /^( |[^\p{C}\p{Z}]){0,64}$/u;

/** What `hushtally/sealed` exports. */
export type Sealing = (file: Descriptors, endpoint: string, send: Send) => Uploader;

export interface Options<Segments = Record<string, string>> {
  /** The app's name, under which the state is kept. */
  app?: string;
  /** In Node, in place of `app`: a lasting local folder for this app and user alone. */
  stateDir?: string;
  /** The collector's address. */
  endpoint: string;
  /** Whether the user agreed, or "stored" for the answer that `optIn` or `optOut` stored. */
  consent: boolean | "stored";
  /** Record, send and erase nothing in this run, as under CI. */
  paused?: boolean;
  /** This device's text for each public segment. */
  segments?: Segments;
  /** From `hushtally/sealed`, if metrics.toml has a [sealing] key. */
  sealing?: Sealing;
  /** Flush at once, and then at most this far apart. In a browser, the default is an hour. */
  flushEveryMs?: number;
  /** Report nothing until the browser promises to keep the state, or it has lasted overnight. */
  requireLastingStorage?: boolean;
  /** Gets each distinct warning, in place of `console.warn`. */
  onProblem?: (message: string) => void;
  /** In place of the global one, as for a proxy. */
  fetch?: typeof fetch;
  /** In place of `Date.now`, for tests. */
  clock?: () => number;
}

const NAMES: string[] = [
  "app",
  "stateDir",
  "endpoint",
  "consent",
  "paused",
  "segments",
  "sealing",
  "flushEveryMs",
  "requireLastingStorage",
  "onProblem",
  "fetch",
  "clock",
] satisfies (keyof Options)[];

export const isWait = (wait: unknown): boolean =>
  typeof wait === "number" && wait >= 0 && wait <= DAY_MS;

export function checkedFile(metrics: unknown): Descriptors {
  const file = metrics as Descriptors | undefined;
  check(
    file?.format === DESCRIPTOR_FORMAT,
    "metrics must be what `hushtally export` writes, in format 1.",
  );
  return file;
}

export function checkOptions(options: Options<unknown>): void {
  check(
    [true, false, "stored"].includes(options?.consent),
    'consent must be true, false or "stored".',
  );
  for (const name in options) check(NAMES.includes(name), `There is no option ${name}.`);
  const { endpoint, flushEveryMs = DAY_MS } = options;
  // The text is not repeated, since it may hold a password.
  check(ENDPOINT.test(endpoint), "endpoint must be an http(s) address with no user name or query.");
  check(flushEveryMs >= 1 && isWait(flushEveryMs), "flushEveryMs must be 1 to 86400000.");
}

export function uploaderFor(file: Descriptors, options: Options<unknown>, send: Send): Uploader {
  const { endpoint, sealing } = options;
  if (!file.key) return plainUploader(endpoint.replace(/(\/v1\/reports)?\/*$/, UPLOAD_PATH));
  check(sealing, 'These metrics need `sealing` from "hushtally/sealed".');
  return sealing(file, endpoint, send);
}

/** A value that is not allowed becomes "(other)": it may come from the device that it runs on. */
export function checkedSegments(file: Descriptors, given: unknown): Record<string, string> {
  const texts: Record<string, unknown> = Object(given);
  const entries = Object.entries(file.segments).map(([name, { values, pattern }]) => {
    const raw = texts[name];
    check(typeof raw === "string", `segments.${name} must be text.`);
    const text = normalizeText(raw);
    const matches = pattern && SEGMENT_TEXT.test(text) && new RegExp(pattern, "u").test(text);
    return [name, matches || values.includes(text) ? text : OTHER];
  });
  return Object.fromEntries(entries);
}
