import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { type TestContext, test } from "node:test";
import { DAY_MS } from "../src/calendar.js";
import { Client, type Options } from "../src/node.js";
import { sealing } from "../src/sealed.js";
import { paddedRequest } from "../src/sealing/plaintexts.js";
import type { Upload } from "../src/state/state.js";
import { fileOf, MONDAY_NOON, temporaryFolder } from "./support.js";

const PATIENCE_MS = 60_000;
const KEY = { header: "01002000010001", public_key: `09${"00".repeat(31)}` };

type Answering = (response: ServerResponse, body: string) => unknown;

/** A client with a day's reports due, and a server that answers as the test says. */
async function backlog(
  context: TestContext,
  count: number,
  file = {},
  more: Partial<Options> = {},
) {
  const seen: { url?: string; headers: IncomingHttpHeaders; body: string }[] = [];
  const world = { now: MONDAY_NOON, answer: (() => {}) as Answering, warnings: [] as string[] };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    seen.push({ url: request.url, headers: request.headers, body });
    world.answer(response, body);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const names = Array.from({ length: count }, (_, at) => ({ name: `m${at}` }));
  const client = new Client(
    { ...fileOf(...names), ...file },
    {
      stateDir: temporaryFolder(context),
      endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
      consent: true,
      clock: () => world.now,
      onProblem: (message) => world.warnings.push(message),
      ...more,
    },
  );
  context.after(async () => {
    server.closeAllConnections();
    server.close();
    await client.close(0);
  });
  await client.ready;
  world.now += DAY_MS;
  return { client, world, seen, waiting: async () => (await client.pending()).length };
}

const uploadsIn = (body: string) => [JSON.parse(body), ...(JSON.parse(body).more ?? [])];

const collector: Answering = (response, body) => {
  const answers = uploadsIn(body).map(() => ({ status: 204 }));
  response.end(JSON.stringify({ id: JSON.parse(body).id, answers }));
};

test("only the collector's own answer removes a report, and a retry is the same", async (t) => {
  const { client, world, seen, waiting } = await backlog(t, 3);
  const others: Answering[] = [
    (response) => response.end("<h1>Sign in</h1>"),
    (response) => response.end('{"id":"other","answers":[{"status":204}]}'),
    (response) => response.writeHead(410).end("Gone"),
    (response) => response.writeHead(400).end('{"error":"retired"}'),
    (response) => response.destroy(),
    (response) => response.writeHead(308, { Location: "/elsewhere" }).end(),
  ];
  for (const answer of others) {
    assert.deepEqual(world.warnings, []);
    world.answer = answer;
    assert.equal(await client.flush(PATIENCE_MS), 0);
    assert.equal(await client.flush(PATIENCE_MS), 0); // It backs off.
    assert.equal(await waiting(), 3);
    world.now += 100_000;
  }
  assert.match(world.warnings.join(), /308.*wrong endpoint/);
  world.answer = collector;
  assert.equal(await client.flush(PATIENCE_MS), 3);
  assert.equal(seen.length, others.length + 1);
  assert.equal(new Set(seen.map((each) => JSON.stringify(each))).size, 1);
  assert.equal(seen[0]!.headers["user-agent"], "hushtally");
  assert.deepEqual((await client.status()).problems, {});
});

test("Retry-After is obeyed", async (t) => {
  const { client, world, seen } = await backlog(t, 1);
  world.answer = (response) => response.writeHead(429, { "Retry-After": "600" }).end();
  for (const wait of [0, 599_000, 4000]) {
    world.now += wait;
    await client.flush(PATIENCE_MS);
  }
  assert.equal(seen.length, 2);
});

test("a bundle that is too large is halved", async (t) => {
  const { client, world } = await backlog(t, 12);
  world.answer = (response, body) =>
    body.length > 700 ? response.writeHead(413).end() : collector(response, body);
  assert.equal(await client.flush(PATIENCE_MS), 12);
});

test("a collector without bundles gets every report", async (t) => {
  const { client, world, seen } = await backlog(t, 5);
  world.answer = (response) => response.writeHead(204).end();
  assert.equal(await client.flush(PATIENCE_MS), 5);
  assert.equal(new Set(seen.map(({ body }) => JSON.parse(body).id)).size, 5);
});

test("a bare 204 from where a collector was is believed only if it refuses junk", async (t) => {
  const { client, world } = await backlog(t, 2);
  const portal: Answering = (response) => response.writeHead(204).end();
  const rolledBack: Answering = (response, body) =>
    response.writeHead(body === "{}" ? 400 : 204).end();
  for (const [answer, sent] of [
    [collector, 2],
    [portal, 0],
    [rolledBack, 4],
  ] as const) {
    world.answer = answer;
    assert.equal(await client.flush(PATIENCE_MS), sent);
    world.now += DAY_MS;
  }
});

test("the deadline holds for a fetch that never settles", async (t) => {
  const { client, waiting } = await backlog(t, 2, {}, { fetch: () => new Promise(() => {}) });
  assert.equal(await client.flush(300), 0);
  assert.equal(await waiting(), 2);
});

test("an answer that does not decrypt removes no sealed report", async (t) => {
  const { client, world, seen, waiting } = await backlog(t, 1, { key: KEY }, { sealing });
  for (const status of [204, 200, 410]) {
    world.answer = (response) => response.writeHead(status).end('{"error":"retired"}');
    await client.flush(PATIENCE_MS);
    world.now += 100_000;
  }
  assert.equal(await waiting(), 1);
  assert.equal(new Set(seen.map(({ body }) => body)).size, 3);
  assert.ok(seen.every(({ headers, body }) => !headers["idempotency-key"] && !/cohort/.test(body)));
});

test("a report with a crowd goes only to a shuffler", async (t) => {
  const file = { ...fileOf({ crowd: 10 }), key: KEY };
  const { client, world, seen, waiting } = await backlog(t, 1, file, { sealing });
  world.answer = (response) => response.writeHead(404).end();
  await client.flush(PATIENCE_MS);
  assert.deepEqual(
    seen.map(({ url, body }) => [url, body]),
    [["/v1/shuffle", '{"format":1,"reports":[]}']],
  );
  assert.match(world.warnings.join(), /only to a shuffler/);
  assert.equal(await waiting(), 1);
});

test("a report is padded after an update has removed its segment, whatever the name", () => {
  const lengths = ["constructor", "application"].map((name) => {
    const upload = { id: "", report: { cohort: 0, segments: { [name]: "a" } } };
    return paddedRequest(upload as Upload, {}).length;
  });
  assert.equal(lengths[0], lengths[1]);
});
