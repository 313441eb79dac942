/** For `hushtally-sim bench typescript`: the seconds that encoding each line's values takes. */

import { createInterface } from "node:readline";
import { Encoder } from "../src/encoder.js";

for await (const line of createInterface({ input: process.stdin })) {
  const { descriptors, metric, values } = JSON.parse(line);
  const encoder = new Encoder(descriptors, metric, crypto.getRandomValues(new Uint8Array(32)));
  const start = performance.now();
  for (const value of values) encoder.encode(value);
  process.stdout.write(`${(performance.now() - start) / 1000}\n`);
}
