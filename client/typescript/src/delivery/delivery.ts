/** Sending claimed uploads before a deadline, and what each answer means. */

import { asciiJson, fromUtf8 } from "../bytes.js";
import type { EndpointMemory, Upload } from "../state/state.js";

export const UPLOAD_PATH = "/v1/reports";
export const JSON_HEADERS = { "Content-Type": "application/json" };

const REQUEST_TIMEOUT_MS = 10_000;
const CONNECTIONS = 6;
const REPORTS_OF_A_FAST_LINK = 24;
const MAX_ANSWER_BYTES = 1 << 20;
/** Browsers refuse requests that outlive the page past 64 KiB in all, and six may be under way. */
const KEEPALIVE_BYTES = 8000;

const LATE = Symbol();

/** Settles as the work does, or is rejected with `LATE` after so many milliseconds. */
export function within<Result>(wait: number, work: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(reject, wait, LATE);
    work.then(resolve, reject).then(() => clearTimeout(timer));
  });
}

export type Verdict = "delivered" | "drop" | "retire" | "postpone" | "back off";

const VERDICTS: Record<number, Verdict> = {
  204: "delivered",
  400: "drop",
  409: "postpone",
  410: "retire",
  413: "postpone",
  422: "drop",
};
export const MEANINGS: Record<number, string> = {
  409: " (unknown version of metrics.toml)",
  422: " (bad period or bits)",
};
/** A browser shows any redirect as 0. */
const WRONG_ADDRESS = [0, 301, 308, 404, 405];

export interface Outcome {
  upload: Upload;
  verdict: Verdict;
  cause: string;
  wait: number;
  /** Whether the cause will not pass by itself. */
  isLasting: boolean;
}

export interface Answer {
  status: number;
  headers: Headers;
  body: Uint8Array;
  /** From Retry-After. */
  wait: number;
}

/** One request. It must be safe to send twice. */
export interface Post {
  url: string;
  headers: Record<string, string>;
  body: Uint8Array<ArrayBuffer>;
}

/** Makes a request, acts on its answer, and gives the tasks that must follow. */
export type Task = () => Promise<Task[] | undefined>;

export interface Uploader {
  tasks(delivery: Delivery): Task[];
  /** Does ahead of time what `unloadPosts` could not wait for. */
  prepare?(uploads: Upload[]): void;
  /** The requests of a page that is closing. */
  unloadPosts(uploads: Upload[]): Post[];
}

export type Send = (post: Post, init: RequestInit) => Promise<Response>;

export const uploadBody = ({ id, report: { metric, fingerprint, ...rest } }: Upload) =>
  asciiJson({ format: 1, id, metric, fingerprint, reports: [rest] });

export function jsonOf(body: Uint8Array): Record<string, unknown> {
  try {
    return Object(JSON.parse(fromUtf8(body)));
  } catch {
    return {};
  }
}

/** One flush's uploads, and what has become of them. */
export class Delivery {
  readonly outcomes: Outcome[] = [];
  readonly #send: Send;
  readonly #giveUp: number;

  constructor(
    readonly uploads: Upload[],
    readonly memory: EndpointMemory,
    send: Send,
    wait: number,
  ) {
    this.#send = send;
    this.#giveUp = performance.now() + wait;
  }

  /** A failure ends it. Running out of time is one only if nothing got through. */
  async run(tasks: Task[], hasConsent: () => boolean): Promise<void> {
    const { outcomes, memory } = this;
    let hasFailed = false;
    let isCutShort = false;
    const work = async (): Promise<void> => {
      for (let task: Task | undefined; !hasFailed && hasConsent(); ) {
        isCutShort ||= tasks.length > 0 && performance.now() >= this.#giveUp;
        task = isCutShort ? undefined : tasks.shift();
        if (!task) return;
        try {
          const following = await task();
          hasFailed ||= !following;
          tasks.push(...(following ?? []));
        } catch (error) {
          hasFailed = true;
          isCutShort = error === LATE;
          if (!isCutShort) this.add(this.uploads[0]!, "back off", causeOf(error));
        }
      }
    };
    await Promise.all(Array.from({ length: memory.isSlow ? 1 : CONNECTIONS }, work));
    if (isCutShort && !outcomes.length) {
      memory.isSlow = true;
      this.add(this.uploads[0]!, "back off", "no answer by the deadline");
    } else if (!(isCutShort || hasFailed) || outcomes.length >= REPORTS_OF_A_FAST_LINK) {
      memory.isSlow = undefined;
    }
  }

  async post(post: Post): Promise<Answer> {
    const wait = Math.max(0, Math.min(REQUEST_TIMEOUT_MS, this.#giveUp - performance.now()));
    const keepalive = post.body.length <= KEEPALIVE_BYTES;
    const controller = new AbortController();
    try {
      const sent = this.#send(post, { keepalive, signal: controller.signal });
      // The deadline holds even for an app's own `fetch` that ignores the signal.
      return await within(wait, sent.then(read));
    } finally {
      controller.abort();
    }
  }

  /** Notes an answer of the collector itself. Gives whether to go on. */
  answered(upload: Upload, status: number, wait: number): boolean {
    const verdict = VERDICTS[status] ?? "back off";
    this.add(upload, verdict, `the collector answered ${status}${MEANINGS[status] ?? ""}`, wait);
    return verdict !== "back off";
  }

  /** The same for an answer of something else, such as a proxy. That never removes a report. */
  intercepted(upload: Upload, { status, wait }: Answer): boolean {
    const isWrong = WRONG_ADDRESS.includes(status);
    const cause = `a proxy or other server answered ${status || "3xx"}`;
    const hint = isWrong ? " (wrong endpoint?)" : "";
    this.add(upload, status === 413 ? "postpone" : "back off", cause + hint, wait, isWrong);
    return status === 413;
  }

  add(upload: Upload, verdict: Verdict, cause: string, wait = 0, isLasting = false): void {
    this.outcomes.push({ upload, verdict, cause, wait: Math.max(0, wait || 0), isLasting });
  }
}

/** An uploader sees only noisy reports, so the text of its errors is safe. Browsers give no cause. */
const causeOf = (error: unknown) =>
  `${Object(error).cause ?? `${error} (offline, or no --allow-origin)`}`;

async function read(response: Response): Promise<Answer> {
  const { status, headers } = response;
  const reader = response.body?.getReader();
  const body: number[] = [];
  while (reader && body.length < MAX_ANSWER_BYTES) {
    const { value } = await reader.read();
    if (!value) break;
    for (const byte of value) body.push(byte);
  }
  const retryAfter = headers.get("Retry-After") ?? "";
  const wait = /^\d+$/.test(retryAfter) ? +retryAfter * 1000 : Date.parse(retryAfter) - Date.now();
  return { status, headers, body: new Uint8Array(body), wait };
}
