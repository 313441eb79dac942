/** Uploads in bundles, and telling the collector's answers from those of anything in between. */

import { toUtf8 } from "../bytes.js";
import type { Upload } from "../state/state.js";
import {
  type Delivery,
  JSON_HEADERS,
  jsonOf,
  type Post,
  type Task,
  type Uploader,
  uploadBody,
} from "./delivery.js";

const BUNDLE_BYTES = 30 << 10;
const SLOW_BUNDLE_BYTES = 4 << 10;
/** A refusal's `error` and its status. The pair tells the collector's answer from a proxy's. */
const ERRORS: Record<string, number> = {
  malformed: 400,
  too_slow: 408,
  unknown_version: 409,
  retired: 410,
  too_large: 413,
  unknown_encoding: 415,
  bad_period: 422,
  implausible: 422,
  wrong_route: 422,
  unavailable: 503,
};
/** From a collector without bundles, which reads only a bundle's first upload. */
const ABOUT_THE_FIRST = [204, 409, 410, 422];

function postOf(url: string, uploads: Upload[], route: string): Post {
  const [first, ...others] = uploads.map(uploadBody);
  const body = others.length ? `${first!.slice(0, -1)},"more":[${others}]}` : first!;
  return { url, headers: { ...JSON_HEADERS, "Idempotency-Key": route }, body: toUtf8(body) };
}

function split(uploads: Upload[], limit: number): Upload[][] {
  const bundles: Upload[][] = [];
  const filling = new Map<string | undefined, { bundle: Upload[]; size: number }>();
  for (const upload of uploads) {
    const size = uploadBody(upload).length;
    let last = filling.get(upload.route);
    if (!last || last.size + size > limit) {
      last = { bundle: [], size: 0 };
      filling.set(upload.route, last);
      bundles.push(last.bundle);
    }
    last.bundle.push(upload);
    last.size += size;
  }
  return bundles;
}

function tasks(url: string, delivery: Delivery): Task[] {
  const { memory } = delivery;
  const singly = (uploads: Upload[]) => uploads.map((upload) => () => send([upload], upload.id));
  const bundled = (uploads: Upload[], limit: number) =>
    split(uploads, limit).map((bundle) => () => send(bundle, bundle[0]!.route!));

  async function send(uploads: Upload[], route: string): ReturnType<Task> {
    const post = postOf(url, uploads, route);
    const answer = await delivery.post(post);
    const { status } = answer;
    const { id, answers, error } = jsonOf(answer.body);
    const [first, ...others] = uploads as [Upload, ...Upload[]];
    const takesBundles = answer.headers.has("Hushtally-Bundle");
    if (status === 204 && !takesBundles && memory.bundlesAt === url) {
      // It took bundles before. A collector that was rolled back would refuse an empty upload.
      const probed = await delivery.post({ ...post, body: toUtf8("{}") });
      if (probed.status === 204) return void delivery.intercepted(first, answer);
      memory.bundlesAt = undefined;
    }
    if (takesBundles) memory.bundlesAt = url;
    if (status === 200 && id === first.id && areWhole(answers, uploads.length)) {
      memory.bundlesAt = url;
      answers.forEach((each, at) => {
        delivery.answered(uploads[at]!, each.status, each.retry_after * 1000);
      });
      return [];
    }
    if (status === 413 && others.length) {
      const limit = post.body.length >> 1;
      memory.bundleBytes = Math.min(limit, memory.bundleBytes ?? limit);
      return bundled(uploads, limit);
    }
    if (status !== 204 && ERRORS[`${error}`] !== status) {
      return delivery.intercepted(first, answer) ? [] : undefined;
    }
    if (status === 400 && others.length) return singly(uploads); // It does not say which is at fault.
    if (others.length && ABOUT_THE_FIRST.includes(status)) memory.hasNoBundles = true;
    else if (takesBundles) memory.hasNoBundles = undefined;
    return delivery.answered(first, status, answer.wait) ? singly(others) : undefined;
  }

  if (memory.hasNoBundles) return singly(delivery.uploads);
  const limit = memory.isSlow ? SLOW_BUNDLE_BYTES : BUNDLE_BYTES;
  return bundled(delivery.uploads, Math.min(limit, memory.bundleBytes ?? limit));
}

const areWhole = (
  answers: unknown,
  count: number,
): answers is { status: number; retry_after: number }[] =>
  Array.isArray(answers) &&
  answers.length === count &&
  answers.every((each) => Number.isInteger(each?.status));

export const plainUploader = (url: string): Uploader => ({
  tasks: (delivery) => tasks(url, delivery),
  unloadPosts: (uploads) => uploads.map((upload) => postOf(url, [upload], upload.route!)),
});
