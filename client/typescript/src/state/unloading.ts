/**
 * What a page does as it unloads, when it can neither await nor read its storage. Both functions
 * work from the state as the page last stored it.
 */

import { dueUploads } from "./outbox.js";
import { openEntries, queue, type Run } from "./periods.js";
import { contribution, type PendingValue } from "./records.js";
import type { State, Upload } from "./state.js";

/**
 * What this run has queued, and the reports that wait for its end. `state` is a copy, and is
 * changed: the next visit queues the same reports from the stored one.
 */
export function uploadsAtUnload(state: State, run: Run, now: number): Upload[] {
  for (const entry of openEntries(state)) {
    const metric = run.file.metrics.find((each) => each.fingerprint === entry.fingerprint);
    const isOwn = entry.open.run === run.id && !entry.version.isRetired;
    if (metric && isOwn) queue(state, run, entry, metric);
  }
  const due = dueUploads(state, now, !!run.file.key);
  return due.filter((upload) => upload.run === run.id && upload.route === upload.id);
}

/** Unsaved records under their noise, as notes that the next transaction merges into the state. */
export function notesAtUnload(state: State, run: Run, unsaved: PendingValue[]): string[] {
  return unsaved.flatMap((each) => {
    const { metric, period } = each;
    // A report that is sent at unload must not change afterwards.
    if (metric.send === "after_run") return [];
    // Only a true replaces an "any", so a note that did would be a raw value on disk.
    if (metric.keep === "any" && state.versions[metric.fingerprint]?.kept[period]) return [];
    return JSON.stringify({ ...contribution(each, state.secret, run.id), isTrue: false });
  });
}
