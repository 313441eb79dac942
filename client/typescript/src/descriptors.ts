/** What `hushtally export` writes. Specified in docs/specification.md. */

export const DESCRIPTOR_FORMAT = 1;
export const NONE = "(none)";
export const OTHER = "(other)";

export type PeriodLength = "day" | "week" | "month";
export type Window = PeriodLength | "year" | "lifetime";
/** Epsilon and delta, as exact fractions such as "3/10". */
export type Cost = readonly [epsilon: string, delta: string];
/** Probabilities times 2^32, for the two stages of noise. */
export type Thresholds = readonly [permanent: number, fresh: number];

export type Domain =
  | { type: "text" }
  | { type: "short_text"; max_length: number }
  | { type: "category" | "boolean"; labels: string[] }
  | { type: "number"; low: number; high: number }
  | { type: "buckets"; edges: number[]; labels: string[] }
  | { type: "vector"; dimensions: string[]; max_norm: number }
  | { type: "pair"; parts: [Domain, Domain] }
  | { type: "set"; item: Domain };

interface Cells {
  levels: number;
  most_cells: number;
  none_apart: boolean;
  keep: Record<number, Thresholds>;
}

export interface BitVector {
  name: "rappor" | "cms" | "unary" | "prefixes" | "joint_hashed";
  hashes: number;
  permanent_rise: number;
  permanent_drop: number;
  fresh_rise: number;
  fresh_drop: number;
}

export type Partitioned =
  (Cells & { name: "dither"; shifts: number }) | (Cells & { name: "square_wave"; widest: number });

export interface Laplace {
  name: "laplace";
  steps: number;
  scale: string;
  permanent_scale: string;
  fresh_keep: number;
  reach: number;
}

export interface Gaussian {
  name: "gaussian";
  unit: number;
  presence: number;
  sigma: number;
  zero: number;
}

export interface Subset {
  name: "subset";
  max_items: number;
  item_bits: number;
  subset_size: number;
  keep: Thresholds;
  size_threshold: number;
  size_keep: Thresholds;
}

type Mechanism =
  | { name: "direct"; size: number; keep: Thresholds }
  | { name: "hcms"; flip: Thresholds }
  | BitVector
  | Partitioned
  | Laplace
  | Gaussian
  | Subset;

export interface Metric {
  name: string;
  fingerprint: string;
  summary: string;
  unit: string;
  period: PeriodLength;
  keep: "first" | "last" | "sample" | "any" | "sum" | "max" | "min" | "union";
  send: "after_period" | "after_run" | "now";
  default: unknown;
  segments: string[];
  crowd: number | null;
  /** Of each report, or with permanent noise of each value. */
  cost: Cost;
  /** The most permanent responses that may be revealed. Zero without permanent noise. */
  value_limit: number;
  cohorts: number;
  bits: number;
  domain: Domain;
  mechanism: Mechanism;
}

export interface SamplingFrame {
  window: Window;
  blocks: { period: PeriodLength | "once"; entries: [name: string, threshold: number][] }[];
}

export interface Descriptors {
  format: number;
  budget: { limit: Cost; window: Window } | null;
  key: { header: string; public_key: string } | null;
  segments: Record<string, { values: string[]; pattern: string | null }>;
  sampling: SamplingFrame;
  wording: { introduction: string; local: string; central: string };
  /** In the order in which the budget pays for them. */
  metrics: Metric[];
  retired: string[];
}

/** A file that `hushtally export` wrote, with the types of its values and segments. */
export interface Metrics<Values = Record<string, unknown>, Segments = Record<string, string>> {
  readonly format: number;
  readonly metrics: readonly object[];
  /** Never present: it only carries the types. */
  readonly types?: { values: Values; segments: Segments };
  readonly [key: string]: unknown;
}

/** For a domain that the metric's mechanism implies. */
export type DomainOf<Type extends Domain["type"]> = Domain & { type: Type };
