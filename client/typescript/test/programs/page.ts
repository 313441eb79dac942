/** What tests/typescript/test_pages.py calls in a page. */

import { Client, type Metrics, type Options } from "../../src/browser.js";
import { DAY_MS } from "../../src/calendar.js";
import { describe } from "../../src/describe.js";
import { sealing } from "../../src/sealed.js";
import { runDevices } from "./devices.js";

const warnings: string[] = [];
addEventListener("error", (event) => warnings.push(`thrown: ${event.message}`));
addEventListener("unhandledrejection", (event) => warnings.push(`rejected: ${event.reason}`));

const finished = { seals: 0, answers: 0 };
const encrypt = crypto.subtle.encrypt.bind(crypto.subtle);
crypto.subtle.encrypt = (...parts) => encrypt(...parts).finally(() => finished.seals++);

/** The answer is whole by the time it is counted. */
async function counted(...parts: Parameters<typeof fetch>): Promise<Response> {
  const response = await fetch(...parts);
  const body = await response.arrayBuffer();
  setTimeout(() => finished.answers++);
  return new Response(body.byteLength ? body : null, response);
}

/** `days` moves the clock. */
function start({ metrics, days = 0, ...options }: Options & { metrics: Metrics; days?: number }) {
  const clock = () => Date.now() + days * DAY_MS;
  const onProblem = (message: string) => warnings.push(message);
  const client = new Client(metrics, { sealing, clock, onProblem, fetch: counted, ...options });
  Object.assign(window, { client });
  return client.ready;
}

Object.assign(window, {
  start,
  describe,
  warnings,
  finished,
  runDevices: runDevices.bind(null, Client),
});
