/** The steps that a client takes on its stored state, each in one transaction. They may throw. */

import { DAY_MS, startOf } from "./calendar.js";
import { Delivery, type Outcome, type Send, type Uploader } from "./delivery/delivery.js";
import type { Descriptors, Metric } from "./descriptors.js";
import { randomHex } from "./encoding/streams.js";
import { checkedSegments, type Options, uploaderFor } from "./options.js";
import type { Platform } from "./platforms/platform.js";
import { check } from "./problems.js";
import {
  admitDays,
  type ClockProgress,
  forgetMistakenDays,
  forgetOldDays,
  movedTo,
} from "./state/days.js";
import { claim, settle, trim } from "./state/outbox.js";
import {
  closeDuePeriods,
  openEntries,
  openPeriods,
  queue,
  type Run,
  withdrawPeriods,
} from "./state/periods.js";
import {
  type Contribution,
  contribution,
  keepValue,
  type PendingValue,
  RecordBuffer,
} from "./state/records.js";
import { newState, parseState, type State, type Upload } from "./state/state.js";
import { review, type Status } from "./state/status.js";
import { notesAtUnload, uploadsAtUnload } from "./state/unloading.js";

const SEPTEMBER_2001_MS = 1e12;

export class Device {
  readonly buffer = new RecordBuffer();
  /** As of the latest step. */
  status: Status = { waiting: 0, dropped: {}, overBudget: [], problems: {} };
  /** Whether the browser has promised to keep the state. */
  isPersistent = false;
  /** The page is closing, or in the browser's history, so no step could finish. */
  isUnloading = false;
  /** Lets other tabs and processes see that the run has ended. */
  releaseRun = () => {};
  readonly run: Run;
  readonly sendsAfterRun: boolean;
  readonly platform: Platform;
  readonly #options: Options<unknown>;
  readonly #uploader: Uploader;
  readonly #endedRuns = new Set<string>();
  /** The app's `consent`, or the latest call of `optIn` or `optOut`. */
  #isWilling: boolean;
  /** Calls of `optIn` that are under way. Records wait for them, and are not erased. */
  #optingIn = 0;
  /** In a browser, the stored answer is known only after the first step. */
  #knowsConsent = false;
  #progress: ClockProgress = {};
  #overBudget: string[] = [];
  /** The state as this client last wrote or read it. */
  #latest: string | undefined;

  constructor(file: Descriptors, options: Options<unknown>, platform: Platform) {
    const segments = checkedSegments(file, options.segments);
    this.run = { id: "", file, segments, isPage: !!platform.page };
    this.sendsAfterRun = file.metrics.some((metric) => metric.send === "after_run");
    this.platform = platform;
    this.#options = options;
    this.#uploader = uploaderFor(file, options, this.#send);
    this.#isWilling = !!options.consent;
    this.startRun();
  }

  /** A test that reads no storage. If it is false, so is `isEnabled`. */
  get mayRecord(): boolean {
    return this.#isWilling && !this.#options.paused;
  }

  hasConsent(): boolean {
    if (!this.#isWilling || this.platform.optOutSignal()) return false;
    return this.platform.store.storedConsent() ?? this.#options.consent !== "stored";
  }

  isEnabled(): boolean {
    return !this.#options.paused && this.hasConsent();
  }

  today(): number {
    return Math.floor(this.#now() / DAY_MS);
  }

  /** Whether to save at once. */
  record(metric: Metric, value: unknown): boolean {
    return this.buffer.offer(metric, startOf(metric.period, this.today()), value);
  }

  /** Stores what was recorded, and opens no period: this runs only if something was. */
  async save(): Promise<void> {
    if (this.isUnloading) this.#storeNotes();
    else if (this.#knowsConsent && !this.#optingIn && !this.isEnabled()) this.buffer.clear();
    else if (this.buffer.hasUnsaved) await this.#step();
  }

  /** A step that also opens today's periods, and queues the reports that are due. */
  async caughtUp<Result>(work?: (state: State) => Result): Promise<Result | undefined> {
    const today = this.today();
    let progress: ClockProgress | undefined;
    const result = await this.#step((state, isEnabled) => {
      progress = isEnabled ? this.#catchUp(state, today) : undefined;
      this.status = review(state, today, this.#overBudget);
      return work?.(state);
    });
    this.#progress = progress ?? this.#progress;
    return result;
  }

  /** Also finds out which other runs have ended, so that their reports can go. */
  async refresh(): Promise<void> {
    const awaited = await this.caughtUp((state) => openEntries(state).map(({ open }) => open.run));
    const before = this.#endedRuns.size;
    for (const run of new Set(awaited)) {
      const isOther = run && run !== this.run.id;
      if (isOther && !(await this.platform.isRunning(run))) this.#endedRuns.add(run);
    }
    if (this.#endedRuns.size > before) await this.caughtUp();
  }

  async flush(wait: number): Promise<Outcome[]> {
    const giveUp = performance.now() + wait;
    if (this.sendsAfterRun) await this.refresh();
    const outcomes = await this.#flushOnce(giveUp);
    const areTaken = outcomes.length && outcomes.every(({ verdict }) => verdict === "delivered");
    if (!this.#progress.jumpedFrom || !areTaken || this.status.waiting) return outcomes;
    // The collector took the latest period of a long jump, so the clock is right.
    this.#progress = { latestDay: this.#progress.latestDay };
    return [...outcomes, ...(await this.#flushOnce(giveUp))];
  }

  async optOut(): Promise<void> {
    this.#isWilling = false;
    this.buffer.clear();
    // Neither waits for the other, so that a damaged state cannot block the opt-out.
    await Promise.all([this.platform.store.storeConsent(false), this.#step(undefined, true)]);
  }

  async optIn(): Promise<void> {
    const { store } = this.platform;
    if (!this.hasConsent()) this.buffer.clear();
    const wasUnwilling = !this.#isWilling;
    this.#isWilling = true;
    this.#optingIn++;
    try {
      // An opt-out may have been cut short before it emptied the outbox.
      await this.#step((state) => {
        if (!wasUnwilling && this.hasConsent()) return;
        this.#withdraw(state);
        state.consentDay = this.today();
      }, true);
      if (this.#isWilling) await store.storeConsent(true);
    } finally {
      this.#optingIn--;
    }
    await this.refresh();
  }

  startRun(): void {
    this.isUnloading = false;
    // A lock can keep a page out of the browser's history cache, so none is held without need.
    if (this.sendsAfterRun) [this.run.id, this.releaseRun] = this.platform.startRun();
    else this.run.id = randomHex(8);
  }

  /** The next step queues the reports that wait for this run. */
  endRun(): void {
    this.#endedRuns.add(this.run.id);
  }

  /** Sends only what is stored, so that a later retry is the same report. Nothing is awaited. */
  async unload(): Promise<void> {
    this.isUnloading = true;
    this.endRun();
    this.#storeNotes();
    this.releaseRun();
    if (!this.isEnabled()) return;
    for (const post of this.#uploader.unloadPosts(this.#uploadsAtUnload(this.#now()))) {
      this.#send(post, { keepalive: true }).catch(() => {});
    }
  }

  readonly #send: Send = async ({ url, headers, body }, init) =>
    (this.#options.fetch ?? fetch)(url, {
      ...init,
      method: "POST",
      headers: { ...this.platform.headers, ...headers },
      body,
      credentials: "omit",
      referrerPolicy: "no-referrer",
      redirect: "manual",
    });

  #now(): number {
    const now = (this.#options.clock ?? Date.now)();
    check(now > SEPTEMBER_2001_MS, "The clock is not set, or not in milliseconds.");
    return now;
  }

  async #flushOnce(giveUp: number): Promise<Outcome[]> {
    const left = () => giveUp - performance.now();
    const delivery = await this.caughtUp((state) => {
      const mayClaim = left() > 0 && this.isEnabled();
      const due = mayClaim ? claim(state, this.#now(), left(), !!this.run.file.key) : [];
      return due.length ? new Delivery(due, state.endpoint, this.#send, left()) : undefined;
    });
    if (!delivery) return [];
    await delivery.run(this.#uploader.tasks(delivery), () => this.isEnabled());
    await this.#step((state) => {
      state.endpoint = delivery.memory;
      settle(state, delivery.outcomes, this.#now(), this.today());
      this.status = review(state, this.today(), this.#overBudget);
    });
    return delivery.outcomes;
  }

  /**
   * One transaction, which begins by storing what was recorded, or by erasing it without consent.
   * Undefined if there is no state: without consent, no secret is made.
   */
  async #step<Result = void>(
    work?: (state: State, isEnabled: boolean) => Result | undefined,
    changesConsent = false,
  ): Promise<Result | undefined> {
    if (this.isUnloading) return undefined;
    const isReadOnly = this.#options.paused && !changesConsent;
    let taken: PendingValue[] | undefined;
    let result: Result | undefined;
    const updating = this.platform.store.update(this.isEnabled(), (stored, notes) => {
      if (this.isUnloading) return undefined;
      this.#knowsConsent = true;
      // Asked again here, since another tab or process may have opted out by now.
      const isEnabled = this.isEnabled();
      if (!isEnabled && !this.#optingIn) this.buffer.clear();
      if (!notes || (stored === undefined && !isEnabled)) return undefined;
      const state = stored === undefined ? newState(this.today()) : parseState(stored);
      if (isEnabled) {
        for (const note of notes) this.#keep(state, JSON.parse(note));
        taken ??= this.#optingIn ? [] : this.buffer.take();
        for (const each of taken) this.#keep(state, contribution(each, state.secret, this.run.id));
      } else if (!isReadOnly && !this.hasConsent()) this.#withdraw(state);
      result = work?.(state, isEnabled);
      if (isReadOnly) return undefined;
      this.#latest = JSON.stringify(state);
      // Also during a back-off. Otherwise only a later record would make the report ready to send.
      if (this.run.isPage && isEnabled) this.#uploader.prepare?.(this.#uploadsAtUnload(Infinity));
      return this.#latest;
    });
    try {
      await updating;
    } catch (error) {
      this.#latest = undefined;
      if (this.mayRecord) this.buffer.putBack(taken ?? []);
      throw error;
    }
    return result;
  }

  #keep(state: State, later: Contribution): void {
    const { fingerprint, period } = later;
    const metric = this.run.file.metrics.find((each) => each.fingerprint === fingerprint);
    if (!metric) return;
    keepValue(state, metric, later);
    const version = state.versions[fingerprint]!;
    const open = version.open[period];
    // Queued at once, so that a page can send it as it closes.
    const isDue = this.run.isPage && metric.send === "now" && !version.isRetired;
    if (isDue && open && !open.isWithdrawn && !open.run) {
      queue(state, this.run, { fingerprint, version, period, open }, metric);
    }
  }

  #catchUp(state: State, today: number): ClockProgress {
    const { run } = this;
    if (forgetMistakenDays(state, today)) withdrawPeriods(state, this.#liveRun(), today);
    const before = this.#progress;
    const admitted = admitDays(state, before.latestDay, today);
    const hasLasted = !run.isPage || this.isPersistent || state.created < today;
    for (const day of hasLasted || !this.#options.requireLastingStorage ? admitted : []) {
      this.#overBudget = openPeriods(state, run, day);
    }
    const progress = admitted.length ? movedTo(before, today) : before;
    const hold = progress.jumpedFrom;
    closeDuePeriods(state, run, today, this.#endedRuns, hold, hold !== before.jumpedFrom);
    trim(state, today);
    forgetOldDays(state, today);
    return progress;
  }

  #withdraw(state: State): void {
    this.#progress = {};
    this.#overBudget = [];
    withdrawPeriods(state, this.#liveRun());
    for (const version of Object.values(state.versions)) version.kept = {};
    state.outbox = [];
  }

  #liveRun(): string | undefined {
    return this.#endedRuns.has(this.run.id) ? undefined : this.run.id;
  }

  #uploadsAtUnload(now: number): Upload[] {
    return this.#latest ? uploadsAtUnload(parseState(this.#latest), this.run, now) : [];
  }

  #storeNotes(): void {
    const state = this.#latest && this.isEnabled() && parseState(this.#latest);
    const unsaved = this.buffer.take();
    this.platform.page?.storeNotes(state ? notesAtUnload(state, this.run, unsaved) : []);
  }
}
