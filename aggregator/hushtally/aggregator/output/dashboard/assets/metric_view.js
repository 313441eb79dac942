// The page of one version of a metric.
import { addressOf } from "./address.js";
import { crossPanel } from "./cross_table.js";
import { NONE, isOneMean, leadingRows, summaries } from "./data.js";
import { element, panel, present } from "./dom.js";
import { capitalized, countText, periodText, reportNoun, visibleText } from "./format.js";
import { changeList, metricTags } from "./parts.js";
import { SERIES_COLORS, discardCharts, drawCharts } from "./plot.js";
import { selectFinding, selectionMenus } from "./selection.js";
import { fitsTiles, tiles } from "./tiles.js";
import { trendChart, volumeChart } from "./time_charts.js";
import { groupRankChart, groupsChart, histogramChart, rankChart } from "./value_charts.js";
import { tablePanel } from "./value_table.js";

const RANKED_ROWS = 12;
const COMPARED_ROWS = 5;
const MOST_CHANGES = 8;
const SEVERAL_PERIODS =
  "A device counts once for each period in which it reported. " +
  "Intervals allow for the same devices reporting in every period.";

export function metricView(summary, findings, choice) {
  const selection = selectFinding(findings, summary.headline, choice);
  const { finding, series, groups } = selection;
  const trend = trendPanel(finding, series);
  const title = element(
    "div",
    {},
    element("h1", { tabindex: -1 }, summary.name),
    element("p.lead", {}, summary.description, metricTags(summary)),
  );
  return [
    element("header.title", {}, title, selectionMenus(summary.id, selection)),
    versionsNote(summary),
    finding.warnings.map((warning) => element("p.notice", {}, visibleText(warning))),
    tiles(finding),
    finding.periodCount > 1 && element("p.note", {}, SEVERAL_PERIODS),
    changesPanel(finding),
    element(
      "div.columns",
      {},
      !isOneMean(finding) && valuesPanel(finding),
      finding.extras.filter((extra) => !fitsTiles(extra)).map(extraPanels),
      trend?.section,
      groupsPanel(finding, groups),
      volumePanel(series),
    ),
    finding.rowCount > 1 && tablePanel(finding, trend?.follow),
    privacyPanel(summary.privacy),
    leftOutNote(summary),
  ];
}

function versionsNote({ id, name }) {
  const others = summaries.filter((other) => other.name === name && other.id !== id);
  if (!others.length) return null;
  const links = others.map((other) => [
    " ",
    element("a", { href: addressOf({ metric: other.id }) }, other.version),
    ` (${periodText(other.headline)})`,
  ]);
  const text = "Devices with another version of this metric are not counted here:";
  return element("p.note", {}, text, links);
}

function changesPanel(finding) {
  if (!finding.changes.length) return null;
  return panel(`Changed since the ${finding.span} before`, "", changeList(finding, MOST_CHANGES));
}

function valuesPanel({ rows, rowCount, isShare, isHistogram, detectionFloor }) {
  if (isHistogram) {
    const note = "One bar a bucket, however wide, with 95% intervals. Grey is noise.";
    return panel("Distribution", note, histogramChart(rows.filter((row) => row.isBucket)));
  }
  // A ranking of noise would be read as a ranking all the same.
  if (rows.every((row) => row.isNoise)) {
    return panel("Top values", "No value stands out from the noise.");
  }
  if ("first" in rows[0]) return crossPanel(rows);
  const shown = rows.slice(0, RANKED_ROWS);
  const ranked = rankChart(shown, detectionFloor);
  if (!isShare) {
    const scope = shown.length < rowCount ? `The first ${shown.length} dimensions. ` : "";
    return panel("Means", `${scope}Lines are 95% intervals.`, ranked);
  }
  const notes = [
    "With 95% intervals.",
    detectionFloor && "The dotted line is the detection floor.",
    shown.some((row) => row.isNoise) && "Grey is within noise, and in no real order.",
    shown.some((row) => row.value === NONE) && `${NONE} is for reports without a value.`,
    shown.some((row) => row.cut_off) && "A value that ends in … was cut off on the device.",
  ];
  return panel("Top values", present(notes).join(" "), ranked);
}

/** A chart for each part of an extra table, such as the two margins of a joint. */
function extraPanels({ name, rows }) {
  return [...new Set(rows.map((row) => row.part))].sort().map((part) => {
    const own = rows.filter((row) => row.part === part).slice(0, RANKED_ROWS);
    const title = capitalized(name) + (part ? `: ${part} part` : "");
    return panel(title, "With 95% intervals.", rankChart(own));
  });
}

/** The panel, and a function that adds a row to it. */
function trendPanel(finding, series) {
  let followed = leadingRows(finding, COMPARED_ROWS);
  if (series.length < 2 || !followed.length) return null;
  const figure = element("div.trend", {}, trendChart(followed, series));
  const note = "Bands are 95% intervals: a wiggle inside one may be only noise.";
  const section = panel("Trend", note, figure);

  function follow(row) {
    // Shares and amounts, such as a histogram's buckets and quantiles, cannot share an axis.
    const others = followed.filter((old) => old !== row && old.isShare === row.isShare);
    followed = [...others.slice(1 - SERIES_COLORS), row];
    discardCharts(figure);
    figure.replaceChildren(...present(trendChart(followed, series)));
    drawCharts(figure);
    section.scrollIntoView({ block: "nearest" });
  }

  return { section, follow };
}

function groupsPanel(finding, groups) {
  const segments = groups.filter(({ group }) => group);
  const rows = leadingRows(finding, COMPARED_ROWS);
  if (!segments.length || !rows.length) return null;
  const isMean = isOneMean(finding);
  const largest = segments.slice(0, isMean ? RANKED_ROWS : SERIES_COLORS);
  // A total, if there is one, comes first.
  const unseen = largest.reduce((left, { reports }) => left - reports, groups[0].reports);
  const notes = [
    "Where 95% intervals overlap much, a gap may be only noise.",
    largest.length < segments.length && `These are the ${largest.length} largest groups.`,
    unseen > 0 && `Smaller groups, not drawn, have ${countText(unseen, reportNoun(finding))}.`,
  ];
  const figure = isMean ? groupRankChart(rows[0], largest) : groupsChart(rows, largest);
  return panel("Segments", present(notes).join(" "), figure);
}

function volumePanel(series) {
  if (series.length < 2) return null;
  const open = series.some(({ provisional }) => provisional);
  const note = open ? "Striped periods are provisional: reports can still arrive." : "";
  return panel("Report volume", note, volumeChart(series));
}

function privacyPanel(paragraphs) {
  const topic = ([title, text]) =>
    element("div", {}, element("dt", {}, title), element("dd", {}, text));
  return panel("Privacy", "", element("dl.privacy", {}, Object.entries(paragraphs).map(topic)));
}

function leftOutNote({ leftOut }) {
  const results = `${countText(leftOut, "result")} for old periods or small segments`;
  return leftOut > 0 && element("p.note", {}, `This page leaves out ${results}.`);
}
