import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import { buildSync } from "esbuild";
import { DAY_MS } from "../src/calendar.js";
import { describe } from "../src/describe.js";
import type { Metric } from "../src/descriptors.js";
import { Client, HushtallyError, type Metrics, type Options } from "../src/node.js";
import { RecordBuffer } from "../src/state/records.js";
import { fileOf, MONDAY_NOON, temporaryFolder, vectors } from "./support.js";

const GOLDEN = "../../tests/golden/device_state/typescript-state-1.json";
const THEME = fileOf({});
const COUNT = fileOf({
  keep: "sum",
  domain: { type: "buckets", edges: [0, 1, 2], labels: ["a", "b", "(none)"] },
});
const library = buildSync({
  entryPoints: ["src/node.ts"],
  bundle: true,
  platform: "node",
  format: "cjs",
  write: false,
}).outputFiles[0]!.text;

function open(metrics: Metrics, stateDir: string, days = 0, more: Partial<Options> = {}) {
  const clock = () => MONDAY_NOON + days * DAY_MS;
  const usual = { endpoint: "http://127.0.0.1", consent: true, clock, onProblem() {} };
  const fetch = () => Promise.reject(new Error("offline"));
  return new Client(metrics, { ...usual, stateDir, fetch, ...more });
}

/** Runs a script with a `client`, whose requests go to its output. */
function inProcess(metrics: Metrics, stateDir: string, script: string) {
  const options = JSON.stringify({ stateDir, endpoint: "http://127.0.0.1", consent: true });
  const child = spawn(process.execPath, ["-"], { stdio: ["pipe", "pipe", "inherit"] });
  child.stdin.end(`{ const module = {}; ${library}; globalThis.Made = module.exports.Client; }
    const send = async (_, { body }) => (process.stdout.write(body), new Response(null, { status: 204 }));
    const client = new Made(${JSON.stringify(metrics)},
      { ...${options}, clock: () => ${MONDAY_NOON}, fetch: send, onProblem() {} });
    (async () => { ${script} })();`);
  return child;
}

const stateFiles = (folder: string) => fs.readdirSync(folder).filter((name) => /json$/.test(name));

function stored(folder: string) {
  const latest = Math.max(...stateFiles(folder).map((name) => Number(/\d+/.exec(name))));
  return JSON.parse(fs.readFileSync(join(folder, `state-${latest}.json`), "utf8")).state;
}

function total(folder: string): number {
  const { kept } = stored(folder).versions["0".repeat(32)];
  return Number(kept[Math.floor(MONDAY_NOON / DAY_MS)].total[0]);
}

async function bitsDue(metrics: Metrics, folder: string, days: number): Promise<string[]> {
  const client = open(metrics, folder, days);
  const pending = await client.pending();
  await client.close(0);
  return pending.map(({ bits }) => bits);
}

test("a mistake in the set-up throws, and writes nothing", (t) => {
  const folder = temporaryFolder(t);
  const mistakes = [
    { consent: "yes" },
    { consent: undefined },
    { pause: true },
    { app: "both" },
    { stateDir: "relative" },
    { stateDir: undefined, app: "../up" },
    { endpoint: "https://user:password@example.org" },
    { flushEveryMs: 0 },
  ];
  for (const mistake of mistakes) {
    assert.throws(() => open(THEME, folder, 0, mistake as object), HushtallyError);
  }
  for (const file of [
    null,
    { ...THEME, format: 2 },
    { ...THEME, key: {} },
    { ...THEME, segments: { os: {} } },
  ]) {
    assert.throws(() => open(file as Metrics, folder), HushtallyError);
  }
  assert.deepEqual(fs.readdirSync(folder), []);
});

test("no value throws, stops a report, or reaches the disk or a message", async (t) => {
  const folder = temporaryFolder(t);
  const fail = () => assert.fail("private");
  const all = vectors<Metric>("ports", "descriptors").map((metric, at) => {
    return { ...metric, name: `m${at}`, keep: "last", period: "day" } as const;
  });
  const metrics = fileOf(...all.map((metric) => ({ ...metric, segments: [] })));
  const client = open(metrics, folder, 0, { onProblem: fail });
  const hostile = new Proxy({}, { get: fail, has: fail, getPrototypeOf: fail });
  for (const value of [
    Symbol(),
    hostile,
    [hostile],
    () => {},
    10n ** 400n,
    ["private"],
    "private",
  ]) {
    for (const { name } of all) client.record(name, value);
  }
  client.record("private", "private");
  assert.equal(await client.flush(Number.NaN), 0);
  await client.close(0);
  client.record("m0", "private");
  assert.doesNotMatch(JSON.stringify([stored(folder), await client.status()]), /private/);
  const later = open(metrics, folder, 1);
  assert.equal((await later.pending()).length, all.length);
  assert.doesNotMatch(await describe(later), /NaN|undefined: |: undefined|private/);
  await later.close(0);
});

test("describe gives the answers that wait", async (t) => {
  const client = open(THEME, temporaryFolder(t));
  client.record("theme", "dark");
  assert.match(await describe(client), /^Telemetry is on.*theme, the day of 2030-01-07: dark/s);
  await client.optOut();
  assert.match(await describe(client), /^Telemetry is off, by your choice/);
  await client.close();
});

test("without consent, no folder is made", async (t) => {
  const folder = join(temporaryFolder(t), "state");
  for (const [variable, consent] of [
    ["1", true],
    ["", false],
    ["0", "stored"],
  ] as const) {
    process.env.DO_NOT_TRACK = variable;
    const client = open(THEME, folder, 0, { consent });
    client.record("theme", "dark");
    await client.close();
    assert.ok(!client.enabled && !fs.existsSync(folder));
  }
});

test("a sample takes each record with the same probability", () => {
  const [metric] = fileOf({ keep: "sample" }).metrics as Metric[];
  const [buffer, counts, trials] = [new RecordBuffer(), new Map<unknown, number>(), 6000];
  for (let trial = 0; trial < trials; trial++) {
    for (const value of ["light", "dark", "sepia"]) buffer.offer(metric!, trial, value);
  }
  for (const { value } of buffer.take()) counts.set(value, (counts.get(value) ?? 0) + 1);
  assert.equal(counts.size, 3);
  // Six standard errors.
  for (const count of counts.values()) assert.ok(Math.abs(count - trials / 3) < 220);
});

test("a damaged or lost state is never replaced, and does not block an opt-out", async (t) => {
  const flipped = (path: string) =>
    fs.writeFileSync(path, fs.readFileSync(path, "utf8").replace("1/10", "0/10"));
  for (const damage of [flipped, fs.truncateSync, fs.rmSync]) {
    const folder = temporaryFolder(t);
    await open(THEME, folder).close();
    const path = join(folder, stateFiles(folder)[0]!);
    if (process.platform !== "win32") assert.equal(fs.statSync(path).mode & 0o777, 0o600);
    damage(path);
    const before = fs.readdirSync(folder);
    const client = open(THEME, folder, 1);
    assert.match((await client.status()).problems.state!, /damaged|missing/);
    assert.deepEqual(fs.readdirSync(folder), before);
    await client.optOut();
    assert.equal(client.storedConsent, false);
    await client.close();
  }
});

test("a state of format 1 opens", async (t) => {
  const folder = temporaryFolder(t);
  fs.copyFileSync(GOLDEN, join(folder, "state-7.json"));
  assert.deepEqual(await bitsDue(THEME, folder, 2), ["01", "02"]);
  assert.equal(stored(folder).versions["0".repeat(32)].spent[0], "3/10");
});

test("processes that share a folder lose no record, and pay once", async (t) => {
  const folder = temporaryFolder(t);
  const script = `for (let count = 0; count < 15; count++) {
    client.record("theme", 1);
    while ((await client.status()).problems.state);
  }`;
  await Promise.all([1, 2, 3, 4].map(() => once(inProcess(COUNT, folder, script), "exit")));
  assert.equal(total(folder), 60);
  assert.equal(stored(folder).versions["0".repeat(32)].spent[0], "1/10");
});

test("a kill at any moment loses nothing that was saved", async (t) => {
  const folder = temporaryFolder(t);
  const script = `for (;;) {
    client.record("theme", 1);
    await client.privacySpent();
    require("node:fs").writeSync(1, ".");
  }`;
  let saved = 0;
  for (let kills = 1; kills <= 6; kills++) {
    const child = inProcess(COUNT, folder, script);
    child.stdout.once("data", () => setTimeout(() => child.kill("SIGKILL"), 3 * kills));
    child.stdout.on("data", (dots) => (saved += dots.length));
    await once(child, "close");
    assert.ok(total(folder) >= saved && total(folder) <= saved + kills);
  }
  assert.deepEqual(await bitsDue(COUNT, folder, 1), ["01"]);
  assert.equal(fs.readdirSync(folder).length, 2);
});

test("a run's report leaves as the process ends, or else with the next run", async (t) => {
  const metrics = fileOf({ send: "after_run", keep: "last" });
  const records = 'client.record("theme", "light"); client.record("theme", "dark");';
  const sent = async (folder: string, script: string) =>
    (await text(inProcess(metrics, folder, script).stdout)).match(/(?<="bits":")\w+/g);
  assert.deepEqual(await sent(temporaryFolder(t), records), ["01"]);

  const exited = temporaryFolder(t);
  assert.equal(await sent(exited, `${records} process.exit();`), null);
  assert.deepEqual(await sent(exited, 'client.record("theme", "sepia");'), ["01"]);

  const killed = temporaryFolder(t);
  const first = inProcess(
    metrics,
    killed,
    `${records} await client.status(); console.log(); setInterval(() => {}, 1000);`,
  );
  await once(first.stdout, "data");
  assert.equal(await sent(killed, 'client.record("theme", "sepia");'), null);
  first.kill("SIGKILL");
  await once(first, "exit");
  assert.deepEqual(await sent(killed, ""), ["01"]);
});

test("a worker thread does not end the run of another thread", async (t) => {
  const stateDir = temporaryFolder(t);
  const metrics = fileOf({ send: "after_run", keep: "last" });
  const client = open(metrics, stateDir);
  client.record("theme", "light");
  const script = `const module = {}; ${library};
    new module.exports.Client(${JSON.stringify(metrics)}, {
      ...${JSON.stringify({ stateDir, endpoint: "http://127.0.0.1", consent: true })},
      clock: () => ${MONDAY_NOON}, fetch: () => Promise.reject(), onProblem() {},
    }).close(0);`;
  await once(new Worker(`{ ${script} }`, { eval: true }), "exit");
  client.record("theme", "dark");
  await client.close(0);
  assert.deepEqual(await bitsDue(metrics, stateDir, 0), ["01"]);
});
