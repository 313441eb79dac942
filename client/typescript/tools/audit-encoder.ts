/** This client's side of `hushtally-sim audit --encoder`. docs/specification.md gives the protocol. */

import { createInterface } from "node:readline";
import { toHex } from "../src/bytes.js";
import type { Metrics } from "../src/descriptors.js";
import { Encoder } from "../src/encoder.js";

interface Request {
  descriptors: Metrics;
  metric: string;
  value: unknown;
  devices: number;
  runs: number[];
}

function reportsOfOneDevice({ descriptors, metric, value, runs }: Request): [number, string][] {
  const secret = crypto.getRandomValues(new Uint8Array(32));
  return runs.flatMap((length) => {
    const encoder = new Encoder(descriptors, metric, secret);
    return Array.from({ length }, (): [number, string] => {
      const { cohort, bits } = encoder.encode(value);
      return [cohort, toHex(bits)];
    });
  });
}

for await (const line of createInterface({ input: process.stdin })) {
  const request: Request = JSON.parse(line);
  const devices = Array.from({ length: request.devices }, () => reportsOfOneDevice(request));
  process.stdout.write(`${JSON.stringify(devices)}\n`);
}
