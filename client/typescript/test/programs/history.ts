/** Lives through the histories of tests/typescript/test_same_client.py. */

import { fromHex, fromUtf8 } from "../../src/bytes.js";
import { Client, type Metrics, type Options } from "../../src/node.js";
import { serve } from "../support.js";

type Step =
  | ["open", number, Pick<Options, "consent" | "paused" | "segments">]
  | ["wait" | "answer", number]
  | ["record", string, unknown]
  | ["flush" | "close" | "opt_out" | "opt_in"];

interface History {
  now: number;
  secret: string;
  stateDir: string;
  files: Metrics[];
  steps: Step[];
}

const PATIENCE_MS = 60_000;
const systemBytes = crypto.getRandomValues.bind(crypto);

await serve<History>(async ({ now, secret, stateDir, files, steps }) => {
  const withSecret = (bytes: Uint8Array<ArrayBuffer>) =>
    bytes.length === 32 ? fromHex(secret) : systemBytes(bytes);
  Object.assign(crypto, { getRandomValues: withSecret });
  let status = 204;
  let client!: Client;
  const sent: unknown[][] = [];
  const seen = [];

  async function collector(_: unknown, init?: RequestInit): Promise<Response> {
    const first = JSON.parse(fromUtf8(init!.body as Uint8Array));
    const uploads = [first, ...(first.more ?? [])];
    for (const { metric, fingerprint, reports } of status === 204 ? uploads : []) {
      sent.push([metric, fingerprint, ...Object.values(reports[0])]);
    }
    return Response.json({ id: first.id, answers: uploads.map(() => ({ status })) });
  }

  for (const step of steps) {
    if (step[0] === "open") {
      const usual = { stateDir, endpoint: "http://127.0.0.1", clock: () => now * 1000 };
      client = new Client(files[step[1]]!, { ...usual, ...step[2], fetch: collector });
      await client.ready;
    } else if (step[0] === "wait") now += step[1] * 86_400;
    else if (step[0] === "answer") status = step[1];
    else if (step[0] === "record") client.record(step[1], step[2]);
    else if (step[0] === "opt_out") await client.optOut();
    else if (step[0] === "opt_in") await client.optIn();
    else {
      await client[step[0]](PATIENCE_MS);
      const key = (report: unknown[]) => report.slice(0, 3).join(" ");
      const observed = { sent: sent.splice(0).sort((a, b) => (key(a) < key(b) ? -1 : 1)) };
      if (step[0] === "flush") {
        const { waiting, dropped, overBudget: over } = await client.status();
        const spent = (await client.privacySpent())?.epsilon ?? 0;
        Object.assign(observed, { waiting, dropped, over, spent });
      }
      seen.push(observed);
    }
  }
  return seen;
});
