/** A page's moments that a real browser cannot be made to hit: here the test orders them. */

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Uploader } from "../src/delivery/delivery.js";
import type { Descriptors, Metric } from "../src/descriptors.js";
import { Device } from "../src/device.js";
import type { Options } from "../src/options.js";
import type { Platform } from "../src/platforms/platform.js";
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
