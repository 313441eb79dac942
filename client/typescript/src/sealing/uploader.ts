/** Sealing reports as they are sent, to a gateway or to a shuffler. */

import { asciiJson, fromUtf8, toUtf8 } from "../bytes.js";
import {
  type Answer,
  Delivery,
  JSON_HEADERS,
  jsonOf,
  MEANINGS,
  type Post,
  type Send,
  type Task,
  UPLOAD_PATH,
  type Uploader,
  uploadBody,
  type Verdict,
} from "../delivery/delivery.js";
import type { Descriptors } from "../descriptors.js";
import type { Upload } from "../state/state.js";
import { readResponse } from "./binary-http.js";
import { type SealedRequest, sealRequest } from "./encapsulation.js";
import { paddedRequest, shuffledRequest } from "./plaintexts.js";

/** A hundred of the widest reports still fit a shuffler's limit on a body. */
const SHUFFLED_AT_ONCE = 100;
const OVER_LIMIT_MS = 3_600_000;
const HANDSHAKE_MS = 10_000;
/** A shuffler's answer is not authenticated, so it can never retire a metric. */
const BY_SHUFFLER: Record<number, Verdict> = {
  204: "delivered",
  400: "drop",
  409: "postpone",
  422: "drop",
  429: "postpone",
};

function shufflersStatuses(answer: Answer, count: number): number[] | undefined {
  const { shuffler, statuses } = jsonOf(answer.body);
  const isWhole =
    Array.isArray(statuses) && statuses.length === count && statuses.every(Number.isInteger);
  return answer.status === 200 && shuffler === 1 && isWhole ? statuses : undefined;
}

/** It seals all that it sends, also what was queued before metrics.toml had a key. */
export class SealedUploader implements Uploader {
  readonly #file: Descriptors;
  readonly #send: Send;
  readonly #gateway: string;
  readonly #shuffler: string;
  /** By the upload's body, so that a report whose bits have changed has none. */
  #prepared = new Map<string, { post?: Post }>();
  #handshake: Promise<unknown> | undefined;
  #hasShuffler = false;

  constructor(file: Descriptors, endpoint: string, send: Send) {
    const base = endpoint.replace(/\/+$/, "").replace(/\/v1\/reports$/, "");
    // A relay is one resource, which may have any path.
    const hasPath = endpoint.split("/").length > 3 && !endpoint.includes(UPLOAD_PATH);
    const isRelay = hasPath && !file.metrics.some((metric) => metric.crowd);
    this.#file = file;
    this.#send = send;
    this.#gateway = isRelay ? endpoint : `${base}/.well-known/ohttp-gateway`;
    this.#shuffler = `${base}/v1/shuffle`;
  }

  /** One report a request: a bundle would show the collector which come from one device. */
  tasks(delivery: Delivery): Task[] {
    const shuffled = delivery.uploads.filter((upload) => upload.hasCrowd);
    const direct = delivery.uploads.filter((upload) => !upload.hasCrowd);
    return [
      // The first request is empty, so that reports go only to a real shuffler.
      ...(shuffled.length ? [() => this.#toShuffler(delivery, [], shuffled)] : []),
      ...direct.map((upload) => () => this.#toGateway(delivery, upload)),
    ];
  }

  /** A closing page cannot wait for Web Crypto, or for a shuffler's first answer. */
  prepare(uploads: Upload[]): void {
    const earlier = this.#prepared;
    this.#prepared = new Map();
    for (const upload of uploads) {
      const body = uploadBody(upload);
      const entry = earlier.get(body) ?? {};
      this.#prepared.set(body, entry);
      if (earlier.has(body)) continue;
      const post = upload.hasCrowd ? this.#shuffledPost([upload]) : this.#sealedPost(upload);
      post.then(
        ({ url, headers, body }) => Object.assign(entry, { post: { url, headers, body } }),
        ignore,
      );
      if (upload.hasCrowd) this.#handshake ??= this.#checkShuffler().catch(ignore);
    }
  }

  unloadPosts(uploads: Upload[]): Post[] {
    const prepared = this.#prepared;
    this.#prepared = new Map(); // No sealed message is sent twice.
    return uploads
      .filter((upload) => this.#hasShuffler || !upload.hasCrowd)
      .flatMap((upload) => prepared.get(uploadBody(upload))?.post ?? []);
  }

  async #checkShuffler(): Promise<void> {
    const delivery = new Delivery([], {}, this.#send, HANDSHAKE_MS);
    this.#hasShuffler = !!shufflersStatuses(await delivery.post(await this.#shuffledPost([])), 0);
  }

  async #sealedPost(upload: Upload): Promise<Post & SealedRequest> {
    const sealed = await sealRequest(this.#file.key!, paddedRequest(upload, this.#file.segments));
    return { url: this.#gateway, headers: { "Content-Type": "message/ohttp-req" }, ...sealed };
  }

  async #shuffledPost(uploads: Upload[]): Promise<Post> {
    const reports = await Promise.all(
      uploads.map(async (upload) => {
        const { metric, fingerprint, period, segments } = upload.report;
        const { body } = await sealRequest(this.#file.key!, shuffledRequest(upload.report));
        const sealed = btoa(String.fromCharCode(...body));
        return { id: upload.id, metric, fingerprint, period, segments, sealed };
      }),
    );
    const body = toUtf8(asciiJson({ format: 1, reports }));
    return { url: this.#shuffler, headers: JSON_HEADERS, body };
  }

  /** Only an answer that decrypts comes from the collector. */
  async #toGateway(delivery: Delivery, upload: Upload): ReturnType<Task> {
    const post = await this.#sealedPost(upload);
    const answer = await delivery.post(post);
    const inner = await post.open(answer.body).then(readResponse).catch(ignore);
    if (inner) return delivery.answered(upload, inner.status, inner.wait) ? [] : undefined;
    if (fromUtf8(answer.body).includes("#ohttp-key")) {
      const cause = "the collector has no --key for the [sealing] key of metrics.toml";
      delivery.add(upload, "back off", cause, 0, true);
    } else delivery.intercepted(upload, answer);
    return undefined;
  }

  async #toShuffler(delivery: Delivery, uploads: Upload[], waiting: Upload[]): ReturnType<Task> {
    const answer = await delivery.post(await this.#shuffledPost(uploads));
    const statuses = shufflersStatuses(answer, uploads.length);
    if (!statuses) {
      if (!uploads.length && [400, 404, 405, 415].includes(answer.status)) {
        const cause = "metrics with a crowd go only to a shuffler, and the endpoint is none";
        delivery.add(waiting[0]!, "back off", cause, 0, true);
      } else delivery.intercepted(uploads[0] ?? waiting[0]!, answer);
      return []; // The gateway may still take its reports.
    }
    statuses.forEach((status, at) => {
      const cause = `the shuffler answered ${status}${MEANINGS[status] ?? ""}`;
      const wait = status === 429 ? OVER_LIMIT_MS : 0;
      delivery.add(uploads[at]!, BY_SHUFFLER[status] ?? "back off", cause, wait);
    });
    const next = waiting.slice(0, SHUFFLED_AT_ONCE);
    const later = waiting.slice(SHUFFLED_AT_ONCE);
    return next.length ? [() => this.#toShuffler(delivery, next, later)] : [];
  }
}

function ignore(): undefined {}
