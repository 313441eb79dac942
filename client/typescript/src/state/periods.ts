/**
 * A report's life on the device: its period opens, and it is queued. Whether there is a report,
 * when, and with which segments is settled when the period opens. Records decide only its bits.
 */

import { fromHex } from "../bytes.js";
import { dayName, endOf, startOf } from "../calendar.js";
import { type Descriptors, type Metric, NONE } from "../descriptors.js";
import { randomHex } from "../encoding/streams.js";
import { normalize } from "../encoding/values.js";
import { MAX_DAYS_LATE } from "./days.js";
import { addCharge, charge } from "./ledger.js";
import { countDropped } from "./outbox.js";
import { noisyValue } from "./records.js";
import { isSampled } from "./sampling.js";
import {
  byDay,
  type NoisyValue,
  type OpenPeriod,
  type State,
  type Upload,
  type Version,
  versionOf,
} from "./state.js";

const ID_BYTES = 16;

/** One open client, as a step on the state sees it. */
export interface Run {
  id: string;
  file: Descriptors;
  segments: Record<string, string>;
  isPage: boolean;
}

interface PeriodEntry {
  fingerprint: string;
  version: Version;
  period: number;
  open: OpenPeriod;
}

/** The oldest first, without the withdrawn ones. */
export function openEntries(state: State): PeriodEntry[] {
  return Object.entries(state.versions)
    .sort()
    .flatMap(([fingerprint, version]) =>
      byDay(version.open).map(([period, open]) => ({ fingerprint, version, period, open })),
    )
    .filter(({ open }) => !open.isWithdrawn)
    .sort((a, b) => a.period - b.period);
}

const liveMetrics = (state: State, run: Run): Metric[] =>
  run.file.metrics.filter((metric) => !state.versions[metric.fingerprint]?.isRetired);

const versionsNamed = (state: State, name: string): Version[] =>
  Object.values(state.versions).filter((version) => version.metric === name);

/** Pays for each metric's report on this day's period. Names those that are over budget. */
export function openPeriods(state: State, run: Run, day: number): string[] {
  const metrics = liveMetrics(state, run).filter(
    (metric) => !ranUnderOtherVersion(state, metric, day),
  );
  for (const metric of metrics) refundReplaced(state, metric, day);
  return metrics.filter((metric) => !openPeriod(state, run, metric, day)).map(({ name }) => name);
}

function openPeriod(state: State, run: Run, metric: Metric, day: number): boolean {
  const version = versionOf(state, metric);
  const period = startOf(metric.period, day);
  const ends = endOf(metric.period, day);
  if (version.closed[period]) return true;
  let open = version.open[period];
  if (!open) {
    const isDrawn =
      version.isInPanel ?? isSampled(run.file.sampling, metric, day, fromHex(state.secret));
    if (metric.value_limit) version.isInPanel = isDrawn;
    if (isDrawn === false) {
      // Stored, or an update that moves the draw would give this period a second one.
      version.closed[period] = ends;
      delete version.kept[period];
      return true;
    }
    if (!charge(state, version, metric, day, run.file.budget)) return false;
    const isRefundable = !metric.value_limit && metric.send === "after_period";
    open = version.open[period] = {
      ends,
      id: randomHex(ID_BYTES),
      segments: Object.fromEntries(metric.segments.map((name) => [name, run.segments[name]!])),
      fallback: noisyValue(metric, state.secret, normalize(metric.domain, metric.default)),
      none: noisyValue(metric, state.secret, NONE),
      valueLimit: metric.value_limit,
      hasCrowd: metric.crowd !== null,
      refundable: isRefundable ? [day, metric.cost] : undefined,
    };
  }
  open.isWithdrawn = undefined;
  if (metric.send === "after_run" && !open.run) {
    version.hadRuns = true;
    Object.assign(open, { run: run.id, sendsAtUnload: run.isPage, refundable: undefined });
  }
  return true;
}

/** Whether the period's first run had another version of the metric. A device counts once. */
function ranUnderOtherVersion(state: State, metric: Metric, day: number): boolean {
  const period = startOf(metric.period, day);
  const ends = endOf(metric.period, day);
  return versionsNamed(state, metric.name).some(
    (other) =>
      other !== state.versions[metric.fingerprint] &&
      other.hadRuns &&
      (other.closed[period] === ends ||
        (other.open[period]?.ends === ends && other.open[period].run)),
  );
}

/** Cancels and refunds a report that would never be sent, since a new version takes its period. */
function refundReplaced(state: State, metric: Metric, day: number): void {
  const period = startOf(metric.period, day);
  const own = versionOf(state, metric);
  if (own.open[period] || own.closed[period]) return;
  for (const version of versionsNamed(state, metric.name)) {
    const open = version.open[period];
    if (open?.refundable && !open.isWithdrawn && open.ends === endOf(metric.period, day)) {
      close({ version, period, open });
      version.closed[period] = -open.ends;
      addCharge(state, version, ...open.refundable, -1);
    }
  }
}

/**
 * Queues a report for each period that has ended or need not wait. After a jump of the clock, those
 * that began after `holdAfter` wait until the date is confirmed. With `releasesLatest` the last of
 * them does not, so that the collector can confirm it.
 */
export function closeDuePeriods(
  state: State,
  run: Run,
  today: number,
  endedRuns: Set<string>,
  holdAfter: number | undefined,
  releasesLatest: boolean,
): void {
  const metrics = liveMetrics(state, run);
  const due: PeriodEntry[] = [];
  let latestHeld: PeriodEntry | undefined;
  for (const entry of openEntries(state)) {
    const { open, period, version } = entry;
    if (open.ends > today) {
      const metric = metrics.find((each) => each.fingerprint === entry.fingerprint);
      const isReady = metric?.send === "now" && version.kept[period];
      if (isReady || (metric && endedRuns.has(open.run!))) due.push(entry);
    } else if (holdAfter && period > holdAfter) latestHeld = entry;
    else due.push(entry);
  }
  if (latestHeld && releasesLatest) due.push(latestHeld);
  for (const entry of due) {
    const successor = metrics.find((metric) => metric.name === entry.version.metric);
    if (!successor || entry.version.isRetired) continue;
    if (successor.fingerprint !== entry.fingerprint && isTakenOver(state, entry, successor)) {
      close(entry);
    } else if (today < entry.open.ends + MAX_DAYS_LATE) queue(state, run, entry, successor);
    else {
      close(entry);
      countDropped(state, "expired", today);
    }
  }
}

/** A device counts once in a period, and a report that was promised a crowd needs a shuffler. */
function isTakenOver(state: State, { period, open }: PeriodEntry, successor: Metric): boolean {
  return (
    versionOf(state, successor).open[period]?.ends === open.ends ||
    versionsNamed(state, successor.name).some(({ closed }) => closed[period] === open.ends) ||
    (open.hasCrowd && !successor.crowd)
  );
}

export function queue(state: State, run: Run, entry: PeriodEntry, metric: Metric): void {
  const { fingerprint, open } = entry;
  const { cohort, bits } = revealed(entry);
  close(entry);
  const upload: Upload = {
    id: open.id,
    report: {
      metric: metric.name,
      fingerprint,
      period: dayName(entry.period),
      cohort,
      bits,
      segments: open.segments,
    },
    expires: open.ends + MAX_DAYS_LATE,
    mustSeal: run.file.key !== null,
    hasCrowd: open.hasCrowd,
    run: run.id,
    // A page that closes cannot store a route, so it is fixed now.
    route: open.sendsAtUnload || (run.isPage && metric.send === "now") ? open.id : undefined,
  };
  state.outbox.push(upload);
}

/** The period's value, counted against `max_values`, or None if there is no room left for it. */
function revealed({ version, period, open }: Omit<PeriodEntry, "fingerprint">): NoisyValue {
  const noisy = version.kept[period]?.noisy ?? open.fallback;
  if (!noisy.id || noisy.id === open.none.id || version.revealed.includes(noisy.id)) return noisy;
  // None counts toward the limit, whether or not it has been sent.
  if (version.revealed.length + 1 >= Math.min(open.valueLimit, version.paidValues))
    return open.none;
  version.revealed.push(noisy.id);
  return noisy;
}

function close(entry: Omit<PeriodEntry, "fingerprint">): void {
  const { version, period, open } = entry;
  if (open.sendsAtUnload) revealed(entry); // The page may have sent it already.
  version.closed[period] = open.ends;
  delete version.open[period];
  delete version.kept[period];
}

/** They stay paid for, and open again only if the app runs in them with consent. */
export function withdrawPeriods(state: State, liveRun: string | undefined, after = 0): void {
  for (const entry of openEntries(state)) {
    const { open, period } = entry;
    if (period <= after) continue;
    // Another page may have sent this report, and opening the period again would make a second.
    if (open.sendsAtUnload && open.run !== liveRun) close(entry);
    else Object.assign(open, { isWithdrawn: true, run: undefined, sendsAtUnload: undefined });
  }
}
