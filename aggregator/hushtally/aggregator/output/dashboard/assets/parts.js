// Small pieces that both the overview and a metric's page use.
import { rowNamed } from "./data.js";
import { element } from "./dom.js";
import { Z_95, changeText, countText, valueText } from "./format.js";

export function metricTags({ kind, version, earlier, retired, badge }) {
  const edition = [earlier && "earlier", (earlier || version) && "version", version];
  const tags = [kind, edition.filter(Boolean).join(" "), retired && "retired", badge];
  return element("span.tags", {}, tags.map((tag) => tag && element("span.tag", {}, tag)));
}

export function provisionalTag(finding) {
  const title = "Reports can still arrive";
  return finding.provisional && element("span.tag.provisional", { title }, "provisional");
}

/** The largest changes of a finding. */
export function changeList(finding, most) {
  const bySize = finding.changes.toSorted((a, b) => Math.abs(b.change) - Math.abs(a.change));
  const items = bySize.slice(0, most).map((change) =>
    element(
      "li",
      {},
      element("span.arrow", { "aria-hidden": "true" }, change.change > 0 ? "▲" : "▼"),
      element("bdi", {}, valueText(rowNamed(finding, change.value) ?? change)),
      element("span.amount", {}, changeText(change, finding.isShare)),
    ),
  );
  const more = bySize.length - most;
  const rest = more > 0 && element("li.note", {}, `and ${countText(more, "smaller change")}`);
  return element("ul.changes", {}, items, rest);
}

/** The share that no listed value explains, as a row. Null if every value is listed. */
export function unexplainedRow({ unexplained, unexplainedError }) {
  if (unexplained === null || !unexplainedError) return null;
  const margin = Z_95 * unexplainedError;
  const [low, high] = [Math.max(unexplained - margin, 0), Math.min(unexplained + margin, 1)];
  return { estimate: unexplained, low, high, margin, isShare: true, isNoise: low === 0 };
}
