/** Finished uploads that wait to be sent, and when sending may next be tried. */

import { DAY_MS } from "../calendar.js";
import type { Outcome } from "../delivery/delivery.js";
import { jittered } from "../encoding/streams.js";
import type { DropReason, State, Upload } from "./state.js";

const MAX_REPORTS = 2000;
const FIRST_BACKOFF_MS = 2000;
const MAX_BACKOFF_MS = DAY_MS / 4;
const POSTPONE_MS = 60_000;
/** Any failure is lasting once it has come so often in a row, over so many days. */
const LASTING_FAILURES = 3;
const LASTING_DAYS = 3;

/** No wait is over a day. One that seems to be was set under a wrong clock, and has ended. */
const isOver = (until: number | undefined, now: number) =>
  !until || until <= now || until > now + DAY_MS;

const after = (now: number, wait: number) => now + Math.min(wait, DAY_MS);

export function countDropped(state: State, reason: DropReason, today: number): void {
  state.dropped[reason] = (state.dropped[reason] ?? 0) + 1;
  state.lastDrop = today;
}

function drop(
  state: State,
  reason: DropReason,
  today: number,
  isGone: (upload: Upload, at: number) => unknown,
): void {
  state.outbox = state.outbox.filter((upload, at) => {
    if (!isGone(upload, at)) return true;
    countDropped(state, reason, today);
    return false;
  });
}

/** Drops what the collector would no longer take, and the oldest reports past the limit. */
export function trim(state: State, today: number): void {
  // Ids are random, so this order says nothing of what was recorded, or when.
  state.outbox.sort((a, b) => a.expires - b.expires || (a.id < b.id ? -1 : 1));
  drop(state, "expired", today, (upload) => upload.expires <= today);
  drop(state, "overflow", today, (_, at) => at < state.outbox.length - MAX_REPORTS);
}

export function dueUploads(state: State, now: number, canSeal: boolean): Upload[] {
  if (!isOver(state.failure?.notBefore, now)) return [];
  return state.outbox.filter((each) => isOver(each.notBefore, now) && (canSeal || !each.mustSeal));
}

/** The uploads that are due. Other flushes leave them alone for so long. */
export function claim(state: State, now: number, wait: number, canSeal: boolean): Upload[] {
  const due = isOver(state.claimedUntil, now) ? dueUploads(state, now, canSeal) : [];
  if (due.length) state.claimedUntil = after(now, wait);
  // New uploads join the route of a retry, so that they can share its bundle.
  const shared = due.find((upload) => upload.route)?.route ?? due[0]?.id;
  for (const upload of due) upload.route ??= shared;
  return due;
}

/** Stores the outcomes. If that is lost, the reports are sent again under the same ids. */
export function settle(state: State, outcomes: Outcome[], now: number, today: number): void {
  const verdicts = new Map(outcomes.map(({ upload, verdict }) => [upload.id, verdict]));
  const versionOf = (upload: Upload) => state.versions[upload.report.fingerprint]!;
  state.claimedUntil = undefined;
  for (const { upload, verdict, wait } of outcomes) {
    if (verdict === "retire") versionOf(upload).isRetired = true;
    if (verdict !== "postpone") continue;
    const until = after(now, jittered(2 * (wait || POSTPONE_MS)));
    for (const each of state.outbox)
      if (versionOf(each) === versionOf(upload)) each.notBefore = until;
  }
  state.outbox = state.outbox.filter((upload) => verdicts.get(upload.id) !== "delivered");
  drop(state, "refused", today, (upload) => verdicts.get(upload.id) === "drop");
  drop(state, "retired", today, (upload) => versionOf(upload).isRetired);
  const failures = outcomes.filter(({ verdict }) => verdict === "back off");
  if (failures.length < outcomes.length) state.failure = undefined;
  const [worst] = failures.sort((a, b) => +b.isLasting - +a.isLasting || b.wait - a.wait);
  if (worst) backOff(state, worst, now);
}

/** Holds back every upload, twice as long after each failure in a row. */
function backOff(state: State, { cause, wait, isLasting }: Outcome, now: number): void {
  const before = state.failure?.count ?? 0;
  const since = Math.min(now, state.failure?.since ?? now);
  const hasLasted = before + 1 >= LASTING_FAILURES && now - since >= LASTING_DAYS * DAY_MS;
  const backoff = jittered(Math.min(MAX_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** before));
  const notBefore = after(now, wait + backoff);
  state.failure = { count: before + 1, cause, since, isLasting: isLasting || hasLasted, notBefore };
}
