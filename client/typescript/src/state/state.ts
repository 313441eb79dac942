/** All that a device stores: one JSON document. Days are numbers, and times are milliseconds. */

import type { Cost, Metric } from "../descriptors.js";
import { SECRET_BYTES } from "../encoding/encoder.js";
import { randomHex } from "../encoding/streams.js";
import { StateError } from "../problems.js";

const STATE_FORMAT = 1;
export const NO_COST: Cost = ["0/1", "0/1"];

/** A value as it may be stored: under all its noise, and with a keyed hash for `max_values`. */
export interface NoisyValue {
  cohort: number;
  bits: string;
  id?: string;
}

/** What a period's records come to. Only a running number in `total` is without noise. */
export interface Kept {
  ends: number;
  keep: Metric["keep"];
  /** How many records a sample stands for. */
  weight: number;
  noisy: NoisyValue;
  total?: string[];
}

/** A period that is paid for. It holds all that its report needs, so it outlasts an update. */
export interface OpenPeriod {
  ends: number;
  /** The upload id of its report. */
  id: string;
  segments: Record<string, string>;
  /** The metric's default. */
  fallback: NoisyValue;
  none: NoisyValue;
  valueLimit: number;
  hasCrowd: boolean;
  /** Consent ended before it was queued, or a wrong clock opened it. */
  isWithdrawn?: boolean;
  /** With `send = "after_run"`, the run that the report covers. */
  run?: string;
  /** Its run is a page, which sends the report as it closes and cannot store that it did. */
  sendsAtUnload?: boolean;
  /** Its charge, which is returned if a new version takes the period over. */
  refundable?: [day: number, cost: Cost];
}

/** One version of a metric. Periods are keyed by their first day. */
export interface Version {
  metric: string;
  spent: Cost;
  paidValues: number;
  revealed: string[];
  open: Record<number, OpenPeriod>;
  /** The end of each period that was queued, or not drawn. Negative if it was cancelled. */
  closed: Record<number, number>;
  kept: Record<number, Kept>;
  /** With permanent noise, the device is drawn once for good. */
  isInPanel?: boolean;
  isRetired?: boolean;
  /** Whether a period has belonged to a run. */
  hadRuns?: boolean;
}

/** All that leaves a device about one metric in one period. */
export interface Report {
  metric: string;
  fingerprint: string;
  /** The period's first day, as YYYY-MM-DD. */
  period: string;
  cohort: number;
  /** In hexadecimal. */
  bits: string;
  segments: Record<string, string>;
}

export interface Upload {
  id: string;
  report: Report;
  expires: number;
  mustSeal: boolean;
  hasCrowd: boolean;
  /** The run that queued it. */
  run: string;
  notBefore?: number;
  /** Its Idempotency-Key, by which a proxy sends every try to the collector that knows the id. */
  route?: string;
}

/** What uploaders have learnt of the endpoint. */
export interface EndpointMemory {
  /** The address that has shown that it takes bundles. */
  bundlesAt?: string;
  hasNoBundles?: boolean;
  isSlow?: boolean;
  bundleBytes?: number;
}

export type DropReason = "expired" | "overflow" | "refused" | "retired";

export interface State {
  format: number;
  secret: string;
  created: number;
  consentDay: number;
  /** The latest days on which the app ran, in order. */
  days: number[];
  charges: Record<number, Cost>;
  versions: Record<string, Version>;
  outbox: Upload[];
  /** Until then, one flush has the outbox to itself. */
  claimedUntil?: number;
  failure?: { count: number; cause: string; since: number; isLasting: boolean; notBefore: number };
  endpoint: EndpointMemory;
  dropped: Partial<Record<DropReason, number>>;
  lastDrop?: number;
  backlogSince?: number;
}

export function newState(today: number): State {
  return {
    format: STATE_FORMAT,
    secret: randomHex(SECRET_BYTES),
    created: today,
    consentDay: 0,
    days: [],
    charges: {},
    versions: {},
    outbox: [],
    endpoint: {},
    dropped: {},
  };
}

/** A damaged state is never replaced: that would refill the budget. */
export function parseState(text: string): State {
  let state: State | undefined;
  try {
    state = JSON.parse(text);
  } catch {
    // Refused below.
  }
  if (state && state.format > STATE_FORMAT) throw new StateError("a later version wrote it");
  if (state?.format !== STATE_FORMAT || !/^[\da-f]{64}$/.test(state.secret)) {
    throw new StateError("it is damaged");
  }
  return state;
}

export function versionOf(state: State, metric: Metric): Version {
  state.versions[metric.fingerprint] ??= {
    metric: metric.name,
    spent: NO_COST,
    paidValues: 0,
    revealed: [],
    open: {},
    closed: {},
    kept: {},
  };
  return state.versions[metric.fingerprint]!;
}

export const byDay = <Entry>(table: Record<number, Entry>): [number, Entry][] =>
  Object.entries(table).map(([day, entry]) => [Number(day), entry]);
