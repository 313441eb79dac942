// A metric's newest result, at a glance.
import { periodText } from "./calendar.js";
import { isOneMean, shownRows } from "./data.js";
import { element, present } from "./dom.js";
import {
  countText,
  estimateText,
  groupText,
  intervalText,
  percentText,
  reportNoun,
  valueText,
  visibleText,
} from "./format.js";
import { shortLabels } from "./labels.js";
import { metricLink, metricTags, unexplainedRow } from "./parts.js";
import {
  hasStopped,
  isDoubtful,
  isSuspect,
  isUncorrected,
  statusTags,
  stoppedText,
  suspectText,
} from "./status.js";

const CARD_ROWS = 5;
const LONGEST_INLINE_LABEL = 20;
const LONGEST_LABEL = 72;

export function card(summary) {
  const { headline } = summary;
  const facts = present([
    periodText(headline),
    headline.group && groupText(headline.group),
    countText(headline.reports, reportNoun(headline)),
    headline.sampleRate < 1 && `${percentText(headline.sampleRate)} sample`,
  ]);
  return element(
    isDoubtful(headline) || hasStopped(summary)
      ? "article.panel.card.doubtful"
      : "article.panel.card",
    {},
    element("header", {}, element("h2", {}, metricLink(summary)), metricTags(summary)),
    element("p.note", {}, summary.description),
    headline.isHistogram && outline(headline.rows.filter((row) => row.isBucket)),
    glance(headline),
    isSuspect(headline) && element("p.caution.suspect", {}, suspectText(headline)),
    cardCautions(summary).map((text) => element("p.caution", {}, text)),
    element("footer.note", {}, facts.join(" · "), " ", statusTags(headline)),
  );
}

function cardCautions(summary) {
  const { headline } = summary;
  const rest = unexplainedRow(headline);
  return present([
    hasStopped(summary) && stoppedText(summary),
    isUncorrected(headline) && "Early figures, mostly from the most active devices.",
    shownRows(headline, CARD_ROWS).some((row) => row.isPartial) && "* Not in every version.",
    headline.warnings.map(visibleText),
    rest && !rest.isNoise && `Unexplained share: ${intervalText(rest)}.`,
  ]);
}

/** The shape of a histogram, above its quantiles. */
function outline(rows) {
  const largest = Math.max(...rows.map((row) => row.estimate));
  const column = (row) =>
    element(row.isNoise ? "i.noise" : "i", { style: `height: ${(100 * row.estimate) / largest}%` });
  return element("div.outline", { "aria-hidden": "true" }, rows.map(column));
}

function glance(result) {
  const rows = shownRows(result, CARD_ROWS);
  if (!rows.length) {
    return element("p.mean.noise", {}, "No value stands out from the noise.");
  }
  if (isOneMean(result)) {
    const figure = element("p.figure", {}, estimateText(rows[0]));
    const note = `Mean, with a 95% confidence interval of ${intervalText(rows[0])}`;
    return element("div.mean", {}, figure, element("p.note", {}, note));
  }
  const largest = Math.max(...rows.map((row) => row.high));
  const labels = shortLabels(rows.map(valueText), LONGEST_LABEL);
  const isWide = labels.some((label) => label.length > LONGEST_INLINE_LABEL);
  const lines = rows.map((row, index) => glanceLine(row, labels[index], largest));
  return element(isWide ? "ul.glance.stacked" : "ul.glance", {}, lines);
}

function glanceLine(row, label, largest) {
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
    element("bdi", { title: valueText(row) }, label, row.isPartial && " *"),
    row.isShare ? meter : element("span.note", {}, intervalText(row)),
    element("b", {}, estimateText(row)),
  );
}
