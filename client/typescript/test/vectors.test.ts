import assert from "node:assert/strict";
import { test } from "node:test";
import { fromHex, hasBit, toHex } from "../src/bytes.js";
import { DAY_MS } from "../src/calendar.js";
import { uploadBody } from "../src/delivery/delivery.js";
import type { Descriptors, Metric, SamplingFrame } from "../src/descriptors.js";
import { MetricEncoder } from "../src/encoding/encoder.js";
import { shakeStream } from "../src/encoding/streams.js";
import { normalize } from "../src/encoding/values.js";
import { paddedRequest, shuffledRequest } from "../src/sealing/plaintexts.js";
import { isSampled } from "../src/state/sampling.js";
import type { Upload } from "../src/state/state.js";
import { type Inputs, seededReport, untagged, vectors } from "./support.js";

interface Case {
  name: string;
  fingerprint: string;
  descriptor?: Metric;
  reports: (Inputs & { cohort: number; bits: string; normalized?: unknown })[];
}

const descriptors = vectors<Metric>("ports", "descriptors");
const descriptorOf = (fingerprint: string) =>
  descriptors.find((metric) => metric.fingerprint === fingerprint)!;

for (const each of [...vectors<Case>("."), ...vectors<Case>("ports", "values")]) {
  const metric = each.descriptor ?? descriptorOf(each.fingerprint);
  test(`the vectors of ${each.name}, by ${metric.mechanism.name}`, () => {
    assert.ok(each.reports.length);
    for (const report of each.reports) {
      const { cohort, bits, value, normalized } = report;
      if (normalized !== undefined && metric.domain.type !== "set") {
        assert.deepEqual(normalize(metric.domain, untagged(value)), normalized);
      }
      assert.deepEqual(seededReport(metric, report), { cohort, bits }, JSON.stringify(value));
    }
  });
}

type Shape = { cohort: unknown; bits: string };

function isWellFormed(metric: Metric, { cohort, bits }: Shape): boolean {
  const width = Math.ceil(metric.bits / 8);
  if (!new RegExp(`^[0-9a-f]{${2 * width}}$`).test(bits)) return false;
  for (let bit = metric.bits; bit < 8 * width; bit++) if (hasBit(fromHex(bits), bit)) return false;
  return Number.isInteger(cohort) && Number(cohort) >= 0 && Number(cohort) < metric.cohorts;
}

test("no report is like the malformed ones", () => {
  type Faults = { fault: string; changes: Partial<Shape>; reason: string }[];
  const cases = vectors<{ fingerprint: string; sound: Shape; malformed: Faults }>("malformed");
  for (const { fingerprint, sound, malformed } of cases) {
    const metric = descriptorOf(fingerprint);
    const refused = malformed.map(({ changes }) => ({ ...sound, ...changes }));
    assert.ok(isWellFormed(metric, sound));
    malformed.forEach(({ fault, reason }, at) => {
      if (reason === "malformed") assert.ok(!isWellFormed(metric, refused[at]!), fault);
    });
    const stream = shakeStream(fromHex(fingerprint));
    for (const value of [null, "dark", -1e300, 1e300, [1e9, -1e9], ["a", "b"], true]) {
      for (let device = 0; device < 30; device++) {
        const encoder = new MetricEncoder(metric, stream.bytes(32), stream);
        const { cohort, bits } = encoder.encode(normalize(metric.domain, value));
        const report = { cohort, bits: toHex(bits) };
        assert.ok(isWellFormed(metric, report));
        assert.ok(!refused.some((each) => each.bits === report.bits && each.bits !== sound.bits));
      }
    }
  }
});

test("the sampling draws", () => {
  type Draws = {
    sampling: SamplingFrame;
    value_limits: Record<string, number>;
    days: string[];
    draws: Record<string, Record<string, string>>;
  };
  for (const { sampling, value_limits, days, draws } of vectors<Draws>("ports", "sampling")) {
    for (const [secret, byMetric] of Object.entries(draws)) {
      for (const [name, expected] of Object.entries(byMetric)) {
        const metric = { name, value_limit: value_limits[name] } as Metric;
        const drawn = days.map((day) =>
          Number(isSampled(sampling, metric, Date.parse(day) / DAY_MS, fromHex(secret)) ?? true),
        );
        assert.equal(drawn.join(""), expected, name);
      }
    }
  }
});

test("the bytes of uploads and of what is sealed", () => {
  type Texts = Record<"upload" | "padded" | "shuffled", string>;
  for (const each of vectors<Upload & Descriptors & Texts>("ports", "plaintexts")) {
    assert.equal(uploadBody(each), each.upload);
    assert.equal(toHex(paddedRequest(each, each.segments)), each.padded);
    assert.equal(toHex(shuffledRequest(each.report)), each.shuffled);
  }
});
