/** The entry point for `describe`, which an app can load when its user asks. */

import { fromHex, hasBit } from "./bytes.js";
import { dayName } from "./calendar.js";
import { type BaseClient, devices } from "./client.js";
import { type Domain, type DomainOf, type Metric, NONE, OTHER } from "./descriptors.js";
import type { Device } from "./device.js";
import { partition } from "./encoding/numeric-mechanisms.js";
import { privacySpent } from "./state/ledger.js";
import { openEntries, type Run } from "./state/periods.js";
import type { NoisyValue, State } from "./state/state.js";

const MOST_LISTED = 12;

const range = (length: number) => Array.from({ length }, (_, at) => at);
const short = (number: number) => Number(number.toPrecision(6));

function joined(parts: string[], separator: string): string {
  const more = parts.length > MOST_LISTED ? [`${parts.length - MOST_LISTED} more`] : [];
  return [...parts.slice(0, MOST_LISTED), ...more].join(separator) || "none of the values";
}

function label(domain: Domain, index: number): string {
  if (domain.type === "pair") {
    const [first, second] = domain.parts;
    const columns = (second as DomainOf<"category">).labels.length;
    return `${label(first, Math.floor(index / columns))} | ${label(second, index % columns)}`;
  }
  const text = (domain as DomainOf<"category">).labels[index]!;
  return text === NONE ? "no value" : text === OTHER ? "something else" : text;
}

function answerInWords(metric: Metric, { cohort, bits }: NoisyValue): string {
  const { mechanism, domain } = metric;
  const bytes = fromHex(bits);
  const word = (at = 0) => bytes.slice(at, at + 4).reduceRight((sum, byte) => sum * 256 + byte);
  const set = range(metric.bits).filter((bit) => hasBit(bytes, bit));
  const named = (listed: Domain, indexes: number[]) =>
    joined(
      indexes.map((index) => label(listed, index)),
      " or ",
    );
  const { low, high } = domain as DomainOf<"number">;
  const unit = metric.unit && ` ${metric.unit}`;
  const about = (fraction: number) => `about ${short(low + fraction * (high - low))}${unit}`;
  switch (mechanism.name) {
    case "direct":
      return named(domain, [word()]);
    case "unary":
      return named(domain, set);
    case "dither":
    case "square_wave": {
      const { levels } = mechanism;
      const [, cellOf] = partition(metric, mechanism, cohort);
      const held = range(levels + 1).filter((level) => cellOf(level) === word());
      if (domain.type === "buckets") return named(domain, held);
      return joined(
        held.map((level) => (level < levels ? about(level / (levels - 1)) : "no value")),
        " or ",
      );
    }
    case "laplace":
      return about((word() - mechanism.reach) / mechanism.steps);
    case "gaussian": {
      const { dimensions, max_norm: maxNorm } = domain as DomainOf<"vector">;
      const entry = (at: number) => ((word(4 * at) - mechanism.zero) * maxNorm) / mechanism.unit;
      return joined(
        dimensions.map((name, at) => `${name} = ${short(entry(at))}`),
        ", ",
      );
    }
    case "subset": {
      const { item } = domain as DomainOf<"set">;
      if (set[0]! >= mechanism.item_bits + mechanism.max_items) return "roughly how many items";
      const items = set.filter((bit) => bit < mechanism.item_bits);
      if ("labels" in item) return named(item, items);
    }
  }
  return `a noisy hash, with ${set.length} of ${metric.bits} bits set`;
}

const listed = (heading: string, items: string[]) =>
  items.length ? [heading, ...items].join("\n  - ") : "";

/**
 * For the app's user: what is collected, how private it is, and the noisy answers that wait.
 * Paragraphs are not wrapped: a page or a terminal does that.
 */
export async function describe<Values, Segments>(
  client: BaseClient<Values, Segments>,
): Promise<string> {
  const device = devices.get(client)!;
  const problems = Object.values((await client.status()).problems);
  const state = await device.caughtUp((state) => state).catch(() => undefined);
  return allInWords(consentInWords(device), device.run, state, problems);
}

function consentInWords(device: Device): string {
  if (device.isEnabled()) {
    const caveat = " If this browser clears its storage, the limits over time start again.";
    return `Telemetry is on.${device.run.isPage && !device.isPersistent ? caveat : ""}`;
  }
  const optOutSignal = device.platform.optOutSignal();
  let state = device.hasConsent() ? "on, but paused in this run" : "off";
  if (optOutSignal) state = `off, because ${optOutSignal} is set`;
  if (device.platform.store.storedConsent() === false) state = "off, by your choice";
  return `Telemetry is ${state}. Nothing is recorded or sent.`;
}

function allInWords(
  opening: string,
  { file, segments }: Run,
  state: State | undefined,
  problems: string[],
): string {
  const { metrics, wording } = file;
  const inWords = (name: string, fingerprint: string, period: string, noisy: NoisyValue) => {
    const metric = metrics.find((each) => each.fingerprint === fingerprint);
    if (!metric) return `${name}, ${period}: a noisy answer to an earlier version`;
    return `${name}, the ${metric.period} of ${period}: ${answerInWords(metric, noisy)}`;
  };
  const waiting = (state?.outbox ?? []).map(({ report }) =>
    inWords(report.metric, report.fingerprint, report.period, report),
  );
  const kept = (state ? openEntries(state) : []).flatMap(({ fingerprint, version, period }) => {
    const noisy = version.kept[period]?.noisy;
    return noisy ? inWords(version.metric, fingerprint, dayName(period), noisy) : [];
  });
  const spent = state ? `It has spent ${short(privacySpent(state, null, 0).epsilon)} so far.` : "";
  return [
    opening,
    wording.introduction,
    listed(
      "What is collected while telemetry is on:",
      metrics.map(({ summary }) => summary),
    ),
    listed(
      "Sent with reports, without noise:",
      Object.entries(segments).map((entry) => entry.join(": ")),
    ),
    [wording.local, spent, wording.central].filter(Boolean).join(" "),
    listed("Waiting to be sent, noise included:", waiting) || "No report is waiting to be sent.",
    listed("Kept so far for when the period ends, noise included:", kept),
    listed("Problems:", problems),
  ]
    .filter(Boolean)
    .join("\n\n");
}
