/**
 * All that a program can depend on in the npm package. tests/typescript/test_package.py compiles
 * this against the packed package. A released line may gain optional things, and lose nothing.
 */

import type * as main from "hushtally";
import type { Client, Metrics, Options, PrivacySpent, Report, Status } from "hushtally";
import type * as describing from "hushtally/describe";
import type * as encoding from "hushtally/encoder";
import type * as sealed from "hushtally/sealed";

type Same<A, B> = [A, keyof A, B, keyof B] extends [B, keyof B, A, keyof A] ? true : false;
type Holds<_ extends true> = true;
type Drop = "expired" | "overflow" | "refused" | "retired";
type Problem = "usage" | "state" | "upload" | "backlog" | "dropped" | "budget";
type Public<Class> = Pick<Class, keyof Class>;

export type Names = [
  Holds<Same<keyof typeof main, "Client" | "HushtallyError">>,
  Holds<Same<keyof typeof describing, "describe">>,
  Holds<Same<keyof typeof encoding, "Encoder">>,
  Holds<Same<keyof typeof sealed, "sealing">>,
  Holds<Same<keyof main.HushtallyError, keyof Error>>,
  Holds<Same<ConstructorParameters<typeof Client<unknown, Record<string, string>>>, [Metrics<unknown>, Options]>>,
  Holds<typeof describing.describe extends (client: Client) => Promise<string> ? true : false>,
  Holds<Same<ConstructorParameters<typeof encoding.Encoder<{ m: 1 }, "m">>, [Metrics<{ m: 1 }, unknown>, "m", Uint8Array]>>,
  Holds<Same<Public<encoding.Encoder<{ m: 1 }, "m">>, { encode(value: 1 | null | undefined): encoding.Encoded }>>,
  Holds<Same<encoding.Encoded, { cohort: number; bits: Uint8Array }>>,
];

export type OfClient = Holds<Same<Public<Client<{ m: 1 }>>, {
  readonly ready: Promise<void>;
  readonly enabled: boolean;
  readonly storedConsent: boolean | undefined;
  readonly problem: string | undefined;
  record(metric: "m", value: 1 | null | undefined): void;
  flush(deadlineMs?: number): Promise<number>;
  close(deadlineMs?: number): Promise<void>;
  optIn(): Promise<void>;
  optOut(): Promise<void>;
  pending(): Promise<Report[]>;
  privacySpent(): Promise<PrivacySpent | undefined>;
  status(): Promise<Status>;
}>>;

export type OfOptions = Holds<Same<Options, {
  app?: string;
  stateDir?: string;
  endpoint: string;
  consent: boolean | "stored";
  paused?: boolean;
  segments?: Record<string, string>;
  sealing?: typeof sealed.sealing;
  flushEveryMs?: number;
  requireLastingStorage?: boolean;
  onProblem?: (message: string) => void;
  fetch?: typeof fetch;
  clock?: () => number;
}>>;

export type OfReport = Holds<Same<Report, {
  metric: string;
  fingerprint: string;
  period: string;
  cohort: number;
  bits: string;
  segments: Record<string, string>;
}>>;

export type OfPrivacySpent = Holds<Same<PrivacySpent, {
  epsilon: number;
  delta: number;
  byMetric: Record<string, number>;
  remaining: number | undefined;
}>>;

export type OfStatus = Holds<Same<Status, {
  waiting: number;
  dropped: Partial<Record<Drop, number>>;
  overBudget: string[];
  problems: Partial<Record<Problem, string>>;
}>> &
  Holds<Same<keyof Status["dropped"], Drop>> &
  Holds<Same<keyof Status["problems"], Problem>>;
