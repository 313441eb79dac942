/** A page's moments that a real browser cannot be made to hit: here the test orders them. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { fromUtf8 } from "../src/bytes.js";
import { DAY_MS } from "../src/calendar.js";
import type { Uploader } from "../src/delivery/delivery.js";
import type { Descriptors, Metric } from "../src/descriptors.js";
import { Device } from "../src/device.js";
import { shakeStream } from "../src/encoding/streams.js";
import type { Options } from "../src/options.js";
import type { Platform } from "../src/platforms/platform.js";
import { privacySpent } from "../src/state/ledger.js";
import type { Report } from "../src/state/state.js";
import { fileOf, MONDAY_NOON } from "./support.js";

const ANY: Partial<Metric> = {
  keep: "any",
  domain: { type: "boolean", labels: ["false", "true", "(none)"] },
  // Pure noise, so anything else that tells two values apart is a leak.
  mechanism: { name: "direct", size: 1, keep: [0, 0] },
};

interface Disk {
  state?: string;
  notes: string[];
}

function load(disk: Disk, changes: Partial<Metric>, more: Partial<Options> = {}) {
  const sent: string[] = [];
  const platform: Platform = {
    store: {
      storedConsent: () => undefined,
      async storeConsent() {},
      async update(mayCreate, update) {
        await Promise.resolve();
        if (!mayCreate && !disk.state) update(undefined, undefined);
        else disk.state = update(disk.state, disk.notes.splice(0)) ?? disk.state;
      },
    },
    headers: {},
    optOutSignal: () => undefined,
    startRun: () => [`${Math.random()}`, () => {}],
    isRunning: async () => false,
    watch: () => () => {},
    page: { storeNotes: (notes) => disk.notes.push(...notes), persist: async () => false },
  };
  const key = more.sealing ? { header: "", public_key: "" } : null;
  const file = { ...fileOf(changes), key } as unknown as Descriptors;
  const fetch = async (url: unknown) => {
    sent.push(`${url}`);
    return new Response();
  };
  const usual = { endpoint: "http://127.0.0.1", consent: true, clock: () => MONDAY_NOON, fetch };
  const device = new Device(file, { ...usual, ...more }, platform);
  return { device, sent, record: (value: unknown) => device.record(file.metrics[0]!, value) };
}

test("what a closing page leaves on disk does not tell true from false", async () => {
  for (const hasEarlier of [false, true]) {
    const left = [];
    for (const value of [false, true]) {
      const disk: Disk = { notes: [] };
      const { device, record } = load(disk, ANY);
      await device.refresh();
      if (hasEarlier) record(false);
      await device.save();
      record(value);
      await device.unload();
      left.push(disk.notes.map((note) => ({ ...JSON.parse(note), run: "" })));
    }
    assert.deepEqual(left[0], left[1]);
    assert.equal(left[0]!.length, hasEarlier ? 0 : 1);
  }
});

test("whether a sealed report leaves with the page does not depend on a record", async () => {
  const sealing = (): Uploader => {
    let prepared: string[] = [];
    return {
      tasks: () => [],
      prepare(uploads) {
        prepared = uploads.map(({ id }) => id);
      },
      unloadPosts: (uploads) =>
        uploads
          .filter(({ id }) => prepared.includes(id))
          .map(({ id }) => ({ url: id, headers: {}, body: new Uint8Array() })),
    };
  };
  for (const [records, stays, expected] of [
    [true, 2000, 1],
    [false, 2000, 1],
    [true, 0, 0],
  ] as const) {
    const disk: Disk = { notes: [] };
    await load(disk, { name: "other", fingerprint: "f" }).device.refresh();
    const failure = { count: 1, notBefore: MONDAY_NOON + 1000 };
    disk.state = JSON.stringify({ ...JSON.parse(disk.state!), failure });
    let now = MONDAY_NOON;
    const page = load(disk, { send: "after_run" }, { sealing, clock: () => now });
    await page.device.refresh();
    now += stays;
    if (records) page.record("dark");
    await page.device.save();
    await page.device.unload();
    assert.equal(page.sent.length, expected);
  }
});

test("a page that gets consent as it loads sends nothing that it has not stored", async () => {
  const disk: Disk = { notes: [] };
  const { device, sent } = load(disk, { send: "after_run" }, { consent: false });
  const loading = device.refresh();
  // The database takes its time to open.
  device.platform.store.update = () => new Promise(() => {});
  void device.optIn();
  await loading;
  await device.unload();
  assert.deepEqual([disk.state, sent], [undefined, []]);
});

/** Tabs with three versions of a metric open, record, unload and opt out, in a seeded order. */
async function browse(seed: number, value: string | undefined) {
  const stream = shakeStream(Uint8Array.of(seed));
  const pick = <Item>(...items: Item[]) => items[stream.below(items.length)]!;
  const disk: Disk = { notes: [] };
  const tabs: ReturnType<typeof load>[] = [];
  const reports = new Map<string, Report & { epsilon: number }>();
  const seen = [];
  let now = MONDAY_NOON;
  async function fetch(_: unknown, init?: RequestInit): Promise<Response> {
    const first = JSON.parse(fromUtf8(init!.body as Uint8Array));
    const uploads = [first, ...(first.more ?? [])];
    for (const upload of uploads) {
      const report = { ...upload.reports[0], epsilon: Number(upload.fingerprint) };
      assert.deepEqual(report, reports.get(upload.id) ?? report, "a retry is the same report");
      reports.set(upload.id, report);
    }
    return Response.json({ id: first.id, answers: uploads.map(() => ({ status: 204 })) });
  }
  const moves = {
    async open() {
      const epsilon = pick(1, 2, 3);
      const early = epsilon === 3 ? "now" : "after_period";
      const version: Partial<Metric> = {
        fingerprint: `${epsilon}`,
        cost: [`${epsilon}/1`, "0/1"],
        period: pick("day", "day", "week"),
        send: pick("after_period", "after_period", "after_period", "after_run", early),
      };
      const tab = load(disk, version, { fetch, clock: () => now });
      tabs.push(tab);
      await tab.device.refresh();
      // A `now` report shows that something was recorded, so only its value may differ.
      if (value || early === "now") tab.record(value ?? "light");
      await tab.device.save();
    },
    flush: () => tabs.at(-1)?.device.flush(60_000),
    unload: () => tabs.splice(stream.below(tabs.length + 1), 1)[0]?.device.unload(),
    async optOut() {
      await tabs[0]?.device.optOut();
      await tabs[0]?.device.optIn();
    },
    wait() {
      now += pick(1, 1, 1, 2, -1, 9, -9) * DAY_MS;
    },
  };
  const { open, flush, unload, optOut, wait } = moves;
  await open();
  for (let step = 0; step < 40; step++) {
    await pick<() => unknown>(open, open, open, flush, flush, unload, unload, optOut, wait, wait)();
    const state = JSON.parse(disk.state!);
    const sent = [...reports.values()];
    for (const epsilon of [1, 2, 3]) {
      const paid = Number.parseInt(state.versions[epsilon]?.spent[0] ?? "0", 10);
      assert.ok(sent.filter((each) => each.epsilon === epsilon).length * epsilon <= paid);
    }
    const labels = sent.map(({ epsilon, period }) => `${epsilon} ${period}`).sort();
    assert.equal(new Set(labels).size, labels.length);
    seen.push({ labels, spent: privacySpent(state, null, 0).epsilon });
  }
  return seen;
}

test("all that tabs send is paid for, and only its bits depend on values", async () => {
  let reports = 0;
  for (let seed = 0; seed < 60; seed++) {
    const seen = await browse(seed, undefined);
    assert.deepEqual(await browse(seed, "dark"), seen, `seed ${seed}`);
    reports += seen.at(-1)!.labels.length;
  }
  assert.ok(reports > 100);
});
