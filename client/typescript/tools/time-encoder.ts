/** For `hushtally-sim bench typescript`: the seconds that encoding each line's values takes. */

import { createInterface } from "node:readline";
import type { Metrics } from "../src/descriptors.js";
import { Encoder } from "../src/encoder.js";

type Request = { descriptors: Metrics; metric: string; values: unknown[] };

for await (const line of createInterface({ input: process.stdin })) {
  const { descriptors, metric, values } = JSON.parse(line) as Request;
  const encoder = new Encoder(descriptors, metric, crypto.getRandomValues(new Uint8Array(32)));
  const start = performance.now();
  for (const value of values) encoder.encode(value);
  process.stdout.write(`${(performance.now() - start) / 1000}\n`);
}
