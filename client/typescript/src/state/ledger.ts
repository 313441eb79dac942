/** What the device has spent. Nothing here sees a value, or whether one was recorded. */

import { startOf } from "../calendar.js";
import type { Cost, Descriptors, Metric } from "../descriptors.js";
import { addFractions, fractionToNumber } from "../fractions.js";
import { byDay, NO_COST, type State, type Version } from "./state.js";

type Budget = Descriptors["budget"];

/** Bounds on all that this device has revealed, and will reveal about the current periods. */
export interface PrivacySpent {
  epsilon: number;
  delta: number;
  /** Each metric's part of `epsilon`, with that of its earlier versions. */
  byMetric: Record<string, number>;
  /** The epsilon left in the budget's current window, if there is a budget. */
  remaining: number | undefined;
}

const plus = (first: Cost, second: Cost, times = 1): Cost => [
  addFractions(first[0], second[0], times),
  addFractions(first[1], second[1], times),
];

/** With permanent noise, the first report pays for every value and later ones are free. */
export function charge(
  state: State,
  version: Version,
  metric: Metric,
  day: number,
  budget: Budget,
): boolean {
  const times = metric.value_limit ? metric.value_limit - version.paidValues : 1;
  if (times <= 0) return true;
  const left = budget ? plus(leftInWindow(state, budget, day), metric.cost, -times) : NO_COST;
  if (left.some((part) => part.startsWith("-"))) return false;
  addCharge(state, version, day, metric.cost, times);
  version.paidValues = metric.value_limit;
  return true;
}

export function addCharge(
  state: State,
  version: Version,
  day: number,
  cost: Cost,
  times: number,
): void {
  version.spent = plus(version.spent, cost, times);
  state.charges[day] = plus(state.charges[day] ?? NO_COST, cost, times);
}

/** Later days count too: the clock may have been there already. */
function leftInWindow(state: State, { limit, window }: NonNullable<Budget>, day: number): Cost {
  return byDay(state.charges)
    .filter(([charged]) => startOf(window, charged) === startOf(window, day))
    .reduce((left, [, cost]) => plus(left, cost, -1), limit);
}

export function privacySpent(state: State, budget: Budget, today: number): PrivacySpent {
  const byMetric: Record<string, number> = Object.create(null);
  let total = NO_COST;
  for (const { metric, spent } of Object.values(state.versions)) {
    byMetric[metric] = (byMetric[metric] ?? 0) + fractionToNumber(spent[0]);
    total = plus(total, spent);
  }
  return {
    epsilon: fractionToNumber(total[0]),
    delta: fractionToNumber(total[1]),
    byMetric: { ...byMetric },
    remaining: budget
      ? Math.max(0, fractionToNumber(leftInWindow(state, budget, today)[0]))
      : undefined,
  };
}
