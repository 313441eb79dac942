/** Which days count as days on which the app ran, whatever the clock does. */

import { byDay, type State } from "./state.js";

/** A report is taken for this many days after its period has ended. */
export const MAX_DAYS_LATE = 30;
/** A clock set back by this much is waited for. A day further ahead is taken for a mistake. */
const MAX_DAYS_WAITED = 7;
const REMEMBERED_DAYS = 90;

/** The days that one open client has seen on its clock. */
export interface ClockProgress {
  latestDay?: number;
  /** The day before a long jump to `latestDay`, while it may be a mistake. */
  jumpedFrom?: number;
}

export function movedTo(progress: ClockProgress, today: number): ClockProgress {
  const { latestDay = today } = progress;
  if (today === progress.latestDay) return progress;
  return {
    latestDay: today,
    jumpedFrom: today - latestDay > MAX_DAYS_WAITED ? latestDay : undefined,
  };
}

/** Whether the clock has just been put right after a long jump ahead. */
export function forgetMistakenDays(state: State, today: number): boolean {
  const { days } = state;
  const wasMistaken = days[0]! <= today && days.at(-1)! > today + MAX_DAYS_WAITED;
  if (wasMistaken) state.days = days.filter((day) => day <= today);
  return wasMistaken;
}

/**
 * Notes and gives the days up to today through which a client has been open. The days since
 * `previous` count whether or not anything was recorded, or a report would show that it was.
 */
export function admitDays(state: State, previous: number | undefined, today: number): number[] {
  const earliest = state.days[0] ?? 0;
  const wentBack = state.days.some((day) => day > today && day <= today + MAX_DAYS_WAITED);
  if (wentBack || today < earliest) return [];
  const first = previous && today - previous <= MAX_DAYS_LATE ? previous + 1 : today;
  const admitted = [];
  for (let day = Math.max(first, earliest, state.consentDay); day < today; day++)
    admitted.push(day);
  admitted.push(today);
  state.days = [...new Set([...state.days, ...admitted])].sort((a, b) => a - b);
  return admitted;
}

/** No period before the earliest remembered day can open, so none needs remembering. */
export function forgetOldDays(state: State, today: number): void {
  state.days = state.days.slice(-REMEMBERED_DAYS);
  const earliest = state.days[0] ?? 0;
  for (const { open, closed, kept } of Object.values(state.versions)) {
    for (const [period, { ends }] of byDay(open)) if (ends <= earliest) delete open[period];
    for (const [period, ends] of byDay(closed))
      if (Math.abs(ends) <= earliest) delete closed[period];
    for (const [period, value] of byDay(kept)) {
      if (value.ends <= today) value.total = undefined;
      if (value.ends + MAX_DAYS_LATE <= today) delete kept[period];
    }
  }
}
