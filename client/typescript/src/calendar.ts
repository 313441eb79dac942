/** Days are counted from 1970-01-01, in UTC. A period is named by its first day. */

import type { PeriodLength, Window } from "./descriptors.js";

export const DAY_MS = 86_400_000;
const THURSDAY = 3;

/** The first day of the span that holds this day, or of one so many spans later. */
export function startOf(span: Window, day: number, later = 0): number {
  if (span === "lifetime") return 0;
  if (span === "day") return day + later;
  if (span === "week") return day - ((day + THURSDAY) % 7) + 7 * later;
  const date = new Date(day * DAY_MS);
  const month = span === "year" ? 12 * later : date.getUTCMonth() + later;
  return Date.UTC(date.getUTCFullYear(), month) / DAY_MS;
}

/** The first day after the span that holds this day. */
export const endOf = (span: Window, day: number): number => startOf(span, day, 1);

/** How many periods after that of `first` the period of `last` comes. */
export function periodsBetween(period: PeriodLength, first: number, last: number): number {
  const typicalDays = { day: 1, week: 7, month: 30.44 }[period];
  return Math.round((startOf(period, last) - startOf(period, first)) / typicalDays);
}

export const dayName = (day: number): string => new Date(day * DAY_MS).toISOString().slice(0, 10);
