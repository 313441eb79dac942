import type { Client, Metrics, Options } from "../../src/node.js";
import { sealing } from "../../src/sealed.js";

export interface Fleet {
  metrics: Metrics;
  /** One for each device. */
  options: Options[];
  values: Record<string, unknown>;
}

/** One run on each device. Gives the problems. */
export async function runDevices(Made: typeof Client, { metrics, options, values }: Fleet) {
  const problems = [];
  for (const each of options) {
    const client = new Made(metrics, { sealing, ...each });
    for (const [name, value] of Object.entries(values)) client.record(name, value);
    await client.close(60_000);
    if (client.problem) problems.push(client.problem);
  }
  return problems;
}
