/** What an app calls. docs/how-to/typescript.md is its manual. */

import { type Outcome, within } from "./delivery/delivery.js";
import type { Metric, Metrics } from "./descriptors.js";
import { Device } from "./device.js";
import { jittered } from "./encoding/streams.js";
import { checkedFile, checkOptions, isWait, type Options } from "./options.js";
import { later, type Platform } from "./platforms/platform.js";
import { check, Problems } from "./problems.js";
import { type PrivacySpent, privacySpent } from "./state/ledger.js";
import type { Report } from "./state/state.js";
import type { Status } from "./state/status.js";

const FLUSH_MS = 5000;
const CLOSE_MS = 2000;
const SAVE_DELAY_MS = 1000;
const PAGE_FLUSH_EVERY_MS = 3_600_000;

/** Lets `hushtally/describe` read the state, without making that public. */
export const devices = new WeakMap<object, Device>();

type PlatformFactory = (app: string | undefined, stateDir: string | undefined) => Platform;

/**
 * Keeps one noisy value for each metric and period, and sends it once the period is over.
 *
 * Open it on every run of the app, not only when there is something to record. A mistake in the
 * set-up throws. After that nothing throws, and no promise is rejected.
 */
export class BaseClient<Values, Segments> {
  /** Resolves once the stored state has been read. The methods need not wait for it. */
  readonly ready: Promise<void>;
  readonly #metrics: Map<unknown, Metric | undefined>;
  readonly #device: Device;
  readonly #problems: Problems;
  readonly #unwatch: () => void;
  #flushing: Promise<Outcome[]> = Promise.resolve([]);
  #closing: Promise<void> | undefined;
  #flushTimer: ReturnType<typeof later> | undefined;
  #saveTimer: ReturnType<typeof later> | undefined;
  #savesUnderWay = 0;

  constructor(
    metrics: Metrics<Values, Segments>,
    options: Options<Segments>,
    platformFor: PlatformFactory,
  ) {
    const file = checkedFile(metrics);
    checkOptions(options);
    this.#metrics = new Map(file.metrics.map((metric) => [metric.name, metric]));
    for (const name of file.retired) this.#metrics.set(name, undefined);
    this.#problems = new Problems(
      options.onProblem ?? ((text) => console.warn(`Hushtally: ${text}`)),
    );
    const platform = platformFor(options.app, options.stateDir);
    this.#device = new Device(file, { ...options }, platform);
    devices.set(this, this.#device);
    this.#unwatch = platform.watch({
      device: this.#device,
      flush: () => this.flush(),
      endRun: () => this.#endRun(CLOSE_MS),
    });
    this.ready = this.#attempt(() => this.#device.refresh()).then(() => void this.#persist(false));
    const every = options.flushEveryMs ?? (platform.page && PAGE_FLUSH_EVERY_MS);
    if (every) void this.#flushRegularly(every);
  }

  /** Whether there is consent to record and send, and no pause. In a browser, await `ready`. */
  get enabled(): boolean {
    return this.#device.isEnabled();
  }

  /** The answer that `optIn` or `optOut` stored, if any. In a browser, await `ready`. */
  get storedConsent(): boolean | undefined {
    return this.#device.platform.store.storedConsent();
  }

  /** The latest thing that went wrong, if anything has. */
  get problem(): string | undefined {
    return this.#problems.latest;
  }

  /** Offers a value for the metric's current period. It never touches the network. */
  record<Name extends keyof Values>(metric: Name, value: Values[Name] | null | undefined): void {
    try {
      // No message repeats the name: an event's name is its value, as is a swapped argument.
      check(this.#metrics.has(metric), "record() was given an unknown metric.");
      check(!this.#closing, "record() was called after close().");
      const declared = this.#metrics.get(metric);
      const device = this.#device;
      if (!declared || !device.mayRecord) return;
      const isUrgent = device.record(declared, value);
      // A closing page can send only what is stored.
      const sendsAtUnload = device.run.isPage && declared.send === "after_run";
      if (isUrgent || sendsAtUnload || device.isUnloading) this.#save();
      else if (device.buffer.hasUnsaved) this.#saveTimer ??= later(this.#save, SAVE_DELAY_MS);
    } catch (error) {
      this.#problems.caught(error);
    }
  }

  /** Sends what is due, for at most so long. Gives the number of reports sent. */
  async flush(deadlineMs = FLUSH_MS): Promise<number> {
    return this.#closing ? 0 : this.#flush(deadlineMs);
  }

  /** Ends the run, flushes for at most so long, and stops. */
  close(deadlineMs = CLOSE_MS): Promise<void> {
    this.#closing ??= (async () => {
      clearTimeout(this.#flushTimer);
      clearTimeout(this.#saveTimer);
      await this.#endRun(deadlineMs);
      this.#unwatch();
    })();
    return this.#closing;
  }

  /** Stores the user's yes in place of any opt-out, and gives this client consent. */
  async optIn(): Promise<void> {
    await this.#attempt(() => this.#device.optIn());
    void this.#persist(true);
  }

  /** Empties the outbox, and sends nothing, also in later runs, until `optIn`. */
  async optOut(): Promise<void> {
    await this.#attempt(() => this.#device.optOut());
  }

  /** The reports in the outbox, just as they will be sent. */
  async pending(): Promise<Report[]> {
    const outbox = await this.#attempt(() => this.#device.caughtUp((state) => state.outbox));
    return (outbox ?? []).map(({ report }) => report);
  }

  /** What this device has been charged in all. Undefined if it has no usable state. */
  privacySpent(): Promise<PrivacySpent | undefined> {
    const device = this.#device;
    return this.#attempt(() =>
      device.caughtUp((state) => privacySpent(state, device.run.file.budget, device.today())),
    );
  }

  /** Whether reports are getting out, and if not, why. */
  async status(): Promise<Status> {
    const { byCategory } = this.#problems;
    delete byCategory.state;
    await this.#attempt(() => this.#device.refresh());
    const { status } = this.#device;
    return { ...status, problems: { ...byCategory, ...status.problems } };
  }

  async #endRun(deadlineMs: number): Promise<void> {
    this.#device.endRun();
    // At once: a flush under way may use up the deadline, and the app may not wait for this.
    await this.#attempt(() => this.#device.caughtUp());
    await this.#flush(deadlineMs);
    this.#device.releaseRun();
  }

  /** In Node it has finished when it returns. In a page, one save runs and one more may wait. */
  readonly #save = (): void => {
    clearTimeout(this.#saveTimer);
    this.#saveTimer = undefined;
    const { run, isUnloading } = this.#device;
    if (run.isPage && !isUnloading && this.#savesUnderWay > 1) {
      this.#saveTimer = later(this.#save, 0);
      return;
    }
    this.#savesUnderWay++;
    void this.#attempt(() => this.#device.save()).then(() => this.#savesUnderWay--);
  };

  /** One flush runs at a time, so that awaiting one also awaits those before it. */
  async #flush(deadlineMs: number): Promise<number> {
    const outcomes = await this.#attempt(async () => {
      check(isWait(deadlineMs), "deadlineMs must be 0 to 86400000.");
      const giveUp = performance.now() + deadlineMs;
      const flush = () => this.#device.flush(giveUp - performance.now());
      this.#flushing = within(deadlineMs, this.#flushing).then(flush, flush);
      return this.#flushing;
    });
    const lasting = this.#device.status.problems.upload;
    const failure = outcomes?.find(
      ({ verdict }) => verdict !== "delivered" && verdict !== "retire",
    );
    // Being offline is normal, so only a lasting failure is a warning.
    if (failure)
      this.#problems.tell("upload", lasting ?? `An upload failed: ${failure.cause}.`, !!lasting);
    else if (outcomes?.length) delete this.#problems.byCategory.upload;
    return outcomes?.filter(({ verdict }) => verdict === "delivered").length ?? 0;
  }

  async #flushRegularly(every: number): Promise<void> {
    await this.flush();
    if (!this.#closing)
      this.#flushTimer = later(() => this.#flushRegularly(every), jittered(every));
  }

  async #persist(mayPrompt: boolean): Promise<void> {
    const persisting =
      this.enabled && this.#device.platform.page?.persist(mayPrompt).catch(() => false);
    this.#device.isPersistent = !!(await persisting);
  }

  #attempt<Result>(action: () => Result | Promise<Result>): Promise<Result | undefined> {
    return this.#problems.attempt(action);
  }
}
