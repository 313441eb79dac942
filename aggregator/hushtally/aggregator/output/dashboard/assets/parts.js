// Small pieces that both the overview and a metric's page use.
import { addressOf } from "./address.js";
import { element } from "./dom.js";
import { Z_95 } from "./format.js";

export function metricLink({ name }) {
  return element("a", { href: addressOf({ metric: name }) }, name);
}

export function metricTags({ kind, retired, badge }) {
  const tags = [kind, retired && "retired", badge];
  return element(
    "span.tags",
    {},
    tags.map((tag) => tag && element("span.tag", {}, tag)),
  );
}

export function tile(title, figure, note) {
  return element(
    "div.panel",
    {},
    element("dt", {}, title),
    element("dd.figure", {}, figure),
    element("dd.note", {}, note),
  );
}

/** The share that no listed value explains, as a row. Null if every value is listed. */
export function unexplainedRow({ unexplained, unexplainedError }) {
  if (unexplained === null || !unexplainedError) return null;
  const margin = Z_95 * unexplainedError;
  const [low, high] = [Math.max(unexplained - margin, 0), Math.min(unexplained + margin, 1)];
  return { estimate: unexplained, low, high, margin, isShare: true, isNoise: low === 0 };
}
