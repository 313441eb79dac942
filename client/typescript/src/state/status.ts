/** What keeps reports from getting out, by category. Nothing here sees a value. */

import { DAY_MS, dayName } from "../calendar.js";
import type { ProblemCategory } from "../problems.js";
import type { DropReason, State } from "./state.js";

const DAYS_A_DROP_IS_SHOWN = 7;

/** Whether reports are getting out. It is the same whatever was recorded. */
export interface Status {
  /** The reports in the outbox. */
  waiting: number;
  /** All reports that this device has lost. */
  dropped: Partial<Record<DropReason, number>>;
  /** The metrics whose current period the budget could not pay for. */
  overBudget: string[];
  /** A sentence for each category in which something is wrong. */
  problems: Partial<Record<ProblemCategory, string>>;
}

/** Also notes the day since which the outbox has not been empty. */
export function review(state: State, today: number, overBudget: string[]): Status {
  const { failure, dropped, lastDrop = 0 } = state;
  const waiting = state.outbox.length;
  const problems: Status["problems"] = {};
  const since = Math.min(state.backlogSince ?? today, today);
  state.backlogSince = waiting ? since : undefined;
  if (waiting && since < today) {
    problems.backlog = `Reports have waited since ${dayName(since)}.`;
  }
  if (waiting && failure?.isLasting) {
    problems.upload = `Uploads have failed since ${dayName(failure.since / DAY_MS)}: ${failure.cause}.`;
  }
  if (lastDrop > today - DAYS_A_DROP_IS_SHOWN) {
    problems.dropped = `Reports were dropped on ${dayName(lastDrop)}.`;
  }
  if (overBudget.length) {
    problems.budget = `The budget cannot pay for ${overBudget.join(", ")}.`;
  }
  return { waiting, dropped, overBudget, problems };
}
