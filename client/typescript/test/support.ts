import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { fromHex, toHex } from "../src/bytes.js";
import type { Descriptors, Metric, Metrics } from "../src/descriptors.js";
import { MetricEncoder } from "../src/encoding/encoder.js";
import { shakeStream } from "../src/encoding/streams.js";
import { normalize } from "../src/encoding/values.js";

/** npm runs the tests in the package's folder. */
const VECTORS = "../../tests/golden/vectors";

export interface Inputs {
  value: unknown;
  secret: string;
  fresh_key: string;
}

/** The cases of every file in a folder of the vectors whose name starts so. */
export function vectors<Case>(folder: string, start = ""): Case[] {
  return readdirSync(`${VECTORS}/${folder}`)
    .filter((name) => name.startsWith(start) && name.endsWith(".json"))
    .flatMap((name) => JSON.parse(readFileSync(`${VECTORS}/${folder}/${name}`, "utf8")));
}

/** Where JSON cannot say what an app recorded, an object with one key that starts with $ does. */
export function untagged(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(untagged);
  const { $float, $integer, $bytes, $repeat } = Object(value);
  if ($float) return Number($float.replace("inf", "Infinity"));
  if ($integer) return BigInt($integer);
  if ($repeat) return $repeat.map(([text, times]: [string, number]) => text.repeat(times)).join("");
  return $bytes ? fromHex($bytes) : value;
}

export function seededReport(metric: Metric, { value, secret, fresh_key }: Inputs) {
  const encoder = new MetricEncoder(metric, fromHex(secret), shakeStream(fromHex(fresh_key)));
  const { cohort, bits } = encoder.encode(normalize(metric.domain, untagged(value)));
  return { cohort, bits: toHex(bits) };
}

/** Answers each line of JSON on the standard input with one on the output. */
export async function serve<Request>(answer: (request: Request) => unknown): Promise<void> {
  for await (const line of createInterface({ input: process.stdin })) {
    process.stdout.write(`${JSON.stringify(await answer(JSON.parse(line)))}\n`);
  }
}

/** Metrics like `theme`, but with these changes. Without noise, a report names its value. */
export function fileOf(...changes: Partial<Metric>[]): Metrics {
  const theme: Metric = {
    name: "theme",
    fingerprint: "",
    summary: "theme: the first value.",
    unit: "",
    period: "day",
    keep: "first",
    send: "after_period",
    default: null,
    segments: [],
    crowd: null,
    cost: ["1/10", "0/1"],
    value_limit: 0,
    cohorts: 1,
    bits: 3,
    domain: { type: "category", labels: ["light", "dark", "sepia", "(other)", "(none)"] },
    mechanism: { name: "direct", size: 5, keep: [2 ** 32, 2 ** 32] },
  };
  const file: Descriptors = {
    format: 1,
    budget: null,
    key: null,
    segments: {},
    sampling: { window: "year", blocks: [] },
    wording: { introduction: "Noise is added.", local: "Epsilon bounds.", central: "" },
    metrics: changes.map((each, at) => ({
      ...theme,
      fingerprint: `${at}`.padStart(32, "0"),
      ...each,
    })),
    retired: [],
  };
  return { ...file };
}

export const MONDAY_NOON = Date.UTC(2030, 0, 7, 12);

export function temporaryFolder(context: TestContext): string {
  const folder = mkdtempSync(join(tmpdir(), "hushtally-"));
  context.after(() => rmSync(folder, { recursive: true }));
  return folder;
}
