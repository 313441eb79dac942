// The first screen: what changed, and a card for each metric.
import { addressOf } from "./address.js";
import { isOneMean, keyRows, summaries, withoutResults } from "./data.js";
import { element, panel } from "./dom.js";
import {
  countText,
  deviceNoun,
  groupText,
  intervalText,
  periodText,
  reportNoun,
  roughCountText,
  valueText,
  verdictText,
  visibleText,
} from "./format.js";
import { changeList, metricTags, provisionalTag, unexplainedRow } from "./parts.js";

const CARD_ROWS = 5;
const CHANGES_A_METRIC = 3;

export function overview() {
  const lead = summaries.length
    ? "Every figure is an estimate from noisy reports. Lines are 95% intervals, and grey is noise."
    : "There are no results yet. They appear here once reports have been decoded.";
  return [
    element("header", {}, element("h1", { tabindex: -1 }, "Overview"), element("p.lead", {}, lead)),
    newestChanges(),
    element("div.cards", {}, summaries.map(card)),
    withoutResults.length > 0 && panel("Metrics without results", withoutResults.join(", ")),
  ];
}

function metricLink({ id, name }) {
  return element("a", { href: addressOf({ metric: id }) }, name);
}

function newestChanges() {
  // The version with the newest reports comes first. The last changes of the others are old news.
  const newest = summaries.filter(({ name }, index) => summaries[index - 1]?.name !== name);
  const changed = newest.filter(({ headline, retired }) => !retired && headline.changes.length);
  if (!changed.length) return null;
  const lists = changed.map((summary) => {
    const period = element("span.note", {}, ` ${periodText(summary.headline)}`);
    const heading = element("h3", {}, metricLink(summary), period);
    return element("div", {}, heading, changeList(summary.headline, CHANGES_A_METRIC));
  });
  const note = "Since the period before, and by more than noise explains.";
  return panel("What changed", note, element("div.changed", {}, lists));
}

function card(summary) {
  const { headline } = summary;
  const facts = [
    periodText(headline),
    headline.group && groupText(headline.group),
    countText(headline.reports, reportNoun(headline)),
    headline.sampleRate < 1 &&
      `about ${roughCountText(headline.devices[0])} active ${deviceNoun(headline)}s`,
  ];
  return element(
    "article.panel.card",
    {},
    element("header", {}, element("h2", {}, metricLink(summary)), metricTags(summary)),
    element("p.note", {}, summary.description),
    headline.isHistogram && outline(headline.rows.filter((row) => row.isBucket)),
    glance(headline),
    cautions(headline).map((text) => element("p.caution", {}, text)),
    element("footer.note", {}, facts.filter(Boolean).join(" · "), " ", provisionalTag(headline)),
  );
}

function cautions(finding) {
  const rest = unexplainedRow(finding);
  const missing = rest && !rest.isNoise && `Unexplained share: ${intervalText(rest)}.`;
  return [...finding.warnings.map(visibleText), missing].filter(Boolean);
}

/** The shape of a histogram, above its quantiles. */
function outline(rows) {
  const largest = Math.max(...rows.map((row) => row.estimate));
  const column = (row) =>
    element(row.isNoise ? "i.noise" : "i", { style: `height: ${(100 * row.estimate) / largest}%` });
  return element("div.outline", { "aria-hidden": "true" }, rows.map(column));
}

function glance(finding) {
  const rows = keyRows(finding).slice(0, CARD_ROWS);
  if (rows.every((row) => row.isNoise)) {
    return element("p.mean.noise", {}, "No value stands out from the noise.");
  }
  if (isOneMean(finding)) {
    const figure = element("p.figure", {}, verdictText(rows[0]));
    const note = element("p.note", {}, `Mean, with a 95% interval of ${intervalText(rows[0])}`);
    return element("div.mean", {}, figure, note);
  }
  const largest = Math.max(...rows.map((row) => row.high));
  return element("ul.glance", {}, rows.map((row) => glanceLine(row, largest)));
}

function glanceLine(row, largest) {
  const percent = (amount) => `${(100 * amount) / largest}%`;
  const interval = `left: ${percent(row.low)}; width: ${percent(row.high - row.low)}`;
  const meter = element(
    "span.meter",
    { role: "img", "aria-label": intervalText(row), title: intervalText(row) },
    element("i.bar", { style: `width: ${percent(row.estimate)}` }),
    element("i.interval", { style: interval }),
  );
  return element(
    row.isNoise ? "li.noise" : "li",
    {},
    element("bdi", { title: valueText(row) }, valueText(row)),
    row.isShare ? meter : element("span.note", {}, intervalText(row)),
    element("b", {}, verdictText(row)),
  );
}
