/** What is sealed: the same bytes in every port, so that ports cannot be told apart. */

import { concatBytes } from "@noble/hashes/utils.js";
import { asciiJson, fromHex, packed, toUtf8 } from "../bytes.js";
import { UPLOAD_PATH, uploadBody } from "../delivery/delivery.js";
import type { Descriptors } from "../descriptors.js";
import type { Report, Upload } from "../state/state.js";
import { postRequest } from "./binary-http.js";

const FIELDS = ["content-type", "application/json"];
const COHORT_DIGITS = 5;
const SEGMENT_BLOCK_BYTES = 64;
const LENGTH_BYTES = 8;

/** For the gateway: of one length for each metric, whatever the device's cohort and segments. */
export function paddedRequest(upload: Upload, segments: Descriptors["segments"]): Uint8Array {
  const body = toUtf8(uploadBody(upload));
  let size = body.length + COHORT_DIGITS - `${upload.report.cohort}`.length;
  for (const [name, value] of Object.entries(upload.report.segments)) {
    const declared = Object.hasOwn(segments, name) ? segments[name]!.values : [];
    const lengths = [value, ...declared].map((text) => asciiJson(text).length);
    const blocks = Math.ceil(Math.max(...lengths) / SEGMENT_BLOCK_BYTES);
    size += blocks * SEGMENT_BLOCK_BYTES - lengths[0]!;
  }
  const empty = postRequest(UPLOAD_PATH, FIELDS, new Uint8Array());
  const padded = new Uint8Array(empty.length + size + LENGTH_BYTES);
  padded.set(postRequest(UPLOAD_PATH, FIELDS, body));
  return padded;
}

/** For a shuffler: no id and no segments. */
export function shuffledRequest({ fingerprint, period, cohort, bits }: Report): Uint8Array {
  const parts = [fromHex(fingerprint), toUtf8(period), packed(32, cohort), fromHex(bits)];
  return postRequest("/v1/batches", [], concatBytes(...parts));
}
