/** All that differs between a browser and Node. */

import type { Device } from "../device.js";

/**
 * Gives the state to store, or undefined for no change. It may be called again after a conflict.
 * `notes` are the noisy records that pages stored as they unloaded. It is undefined if there is no
 * database, so that nothing can be stored.
 */
export type Update = (state: string | undefined, notes: string[] | undefined) => string | undefined;

export interface Store {
  /** The user's stored answer. In a browser, a yes shows only after the first `update`. */
  storedConsent(): boolean | undefined;
  /** A damaged state does not get in its way. */
  storeConsent(isGiven: boolean): Promise<void>;
  /**
   * One transaction: all or nothing, durable when it resolves, and one at a time across tabs and
   * processes. Nothing is made unless `mayCreate`. Notes are removed if a state is given back.
   */
  update(mayCreate: boolean, update: Update): Promise<void>;
}

/** A client, as its platform sees it. Neither promise is rejected. */
export interface Lifecycle {
  device: Device;
  flush(): Promise<unknown>;
  /** Queues and sends the reports that wait for this run's end. */
  endRun(): Promise<unknown>;
}

export interface Platform {
  store: Store;
  /** Headers that only Node can set. */
  headers: Record<string, string>;
  /** The name of a signal that forbids telemetry, if one is set. */
  optOutSignal(): string | undefined;
  /** An id by which other tabs and processes can tell that the run goes on, and how to end it. */
  startRun(): [id: string, end: () => void];
  isRunning(run: string): Promise<boolean>;
  /** Gives a function that stops watching. */
  watch(lifecycle: Lifecycle): () => void;
  /** Only browsers have it. */
  page?: {
    /** Stores notes for the next `update` without reading, and aborts updates that wait. */
    storeNotes(notes: string[]): void;
    /** Whether the browser has promised to keep the state. */
    persist(mayPrompt: boolean): Promise<boolean>;
  };
}

/** A timer that keeps no process from exiting. */
export function later(action: () => void, wait: number): ReturnType<typeof setTimeout> {
  const timer = setTimeout(action, wait);
  timer.unref?.();
  return timer;
}
