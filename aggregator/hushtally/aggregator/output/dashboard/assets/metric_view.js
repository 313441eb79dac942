// The page of one metric.
import { addressOf, changedAddress, currentChoice, recordChoice } from "./address.js";
import { isDated, periodPhrase } from "./calendar.js";
import { changeList } from "./changes.js";
import { crossPanel } from "./cross_table.js";
import { isOneMean, leadingRows, NONE, shownRows } from "./data.js";
import { element, panel, present } from "./dom.js";
import { capitalized, countText, percentText, reportNoun, visibleText } from "./format.js";
import { metricTags } from "./parts.js";
import { SERIES_COLORS } from "./plot.js";
import { selectionMenus, selectResult } from "./selection.js";
import {
  dishonestShiftText,
  hasStopped,
  incompleteText,
  isIncomplete,
  isProvisional,
  isSuspect,
  stoppedText,
  suspectText,
} from "./status.js";
import { fitsTiles, tiles } from "./tiles.js";
import { devicesChart } from "./time_charts.js";
import { trendPanel } from "./trend.js";
import { groupRankChart, groupsChart, histogramChart, rankChart } from "./value_charts.js";
import { tablePanel } from "./value_table.js";

const RANKED_ROWS = 12;
const COMPARED_ROWS = 5;
const MOST_CHANGES = 6;
const SEVERAL_PERIODS =
  "A device counts once for each period in which it reported. " +
  "Intervals allow for the same devices reporting in every period.";

export function metricView(summary, results) {
  const selection = selectResult(results, summary.headline, currentChoice());
  const { result, missing, day, series, groups } = selection;
  if (missing) return [titleBar(summary), missingResultNotice(summary, missing)];
  // Or a link to the newest period would show another after the next run.
  const period = isDated(result) ? day : undefined;
  recordChoice({ metric: summary.name, span: result.span, period, group: result.group });
  const trend = trendPanel(summary, result, series);
  return [
    titleBar({ ...summary, badge: result.badge }, selectionMenus(results, selection)),
    notices(summary, result),
    newerLink(result, series.at(-1)),
    tiles(result),
    factsNote(result),
    changesPanel(summary, selection),
    element(
      "div.columns",
      {},
      !isOneMean(result) && valuesPanel(result),
      trend?.section,
      result.extras.filter((extra) => !fitsTiles(extra)).map(extraPanels),
      groupsPanel(result, groups),
      devicesPanel(series),
    ),
    result.rowCount > 1 && tablePanel(result, trend?.lines),
    privacyPanel(summary, result),
    leftOutNote(summary),
  ];
}

function titleBar(summary, menus) {
  const title = element(
    "div",
    {},
    element("h1", { tabindex: -1 }, summary.name),
    element("p.lead", {}, summary.description, metricTags(summary)),
  );
  return element("header.title", {}, title, menus);
}

function missingResultNotice({ name }, missing) {
  const link = element("a", { href: addressOf({ metric: name }) }, "Show the newest result");
  return element("p.notice", { role: "alert" }, `This page has no result ${missing}. `, link);
}

function notices(summary, result) {
  const cautions = [
    hasStopped(summary) && stoppedText(summary),
    isIncomplete(result) && incompleteText(result),
    [...result.warnings, ...result.notes].map(visibleText),
  ];
  const alarm = `${suspectText(result)} Do not rely on these figures.`;
  return [
    isSuspect(result) && element("p.notice.alarm", {}, alarm),
    present(cautions).map((text) => element("p.notice", {}, text)),
  ];
}

function newerLink(result, newest) {
  if (result === newest) return null;
  // The reader may have searched or plotted since the link was made.
  const address = () => changedAddress({ period: newest.period });
  const onclick = ({ currentTarget }) => currentTarget.setAttribute("href", address());
  const link = element("a", { href: address(), onclick }, periodPhrase(newest));
  return element("p.note", {}, "This is an earlier period. The newest is ", link, ".");
}

function factsNote(result) {
  const versions = result.versions.map(([number, share]) => `v${number} ${percentText(share)}`);
  const facts = present([
    result.periodCount > 1 && SEVERAL_PERIODS,
    versions.length > 1 && `Pooled over versions, by their devices: ${versions.join(", ")}.`,
    dishonestShiftText(result),
  ]);
  return facts.length > 0 && element("p.note", {}, facts.join(" "));
}

/** With the total in view, those of its segments too. */
function changesPanel(summary, { result, series, groups }) {
  if (series.length < 2) return null;
  const title = `Changes since the ${result.span} before`;
  const scope = result.group ? [result] : groups;
  if (scope.some(({ changeCount }) => changeCount)) {
    return panel(title, "", changeList(summary, scope, result, MOST_CHANGES));
  }
  if (result.fewReports) return panel(title, "There are too few reports to tell.");
  if (result.compared) return panel(title, "Nothing changed by more than noise explains.");
  return panel(title, `This ${result.span} could not be compared with the one before.`);
}

function valuesPanel(result) {
  const { rows, rowCount, isShare, isHistogram, detectionFloor } = result;
  if (isHistogram) {
    const note = "One bar a bucket, however wide, with 95% confidence intervals. Grey is noise.";
    return panel("Distribution", note, histogramChart(rows.filter((row) => row.isBucket)));
  }
  const shown = shownRows(result, RANKED_ROWS);
  if (!shown.length) return panel("Top values", "No value stands out from the noise.");
  if ("first" in rows[0]) return crossPanel(rows);
  const ranked = rankChart(shown, detectionFloor);
  if (!isShare) {
    const scope = shown.length < rowCount ? `The first ${shown.length} dimensions. ` : "";
    return panel("Means", `${scope}Lines are 95% confidence intervals.`, ranked);
  }
  const notes = [
    result.isSet && "The share of devices that hold each value, so they can add up to over 100%.",
    "With 95% confidence intervals.",
    detectionFloor && "The dotted line is the detection floor.",
    shown.some((row) => row.isNoise) && "Grey is within noise, and not ranked.",
    shown.some((row) => row.value === NONE) && `${NONE} is for reports without a value.`,
    shown.some((row) => row.cut_off) && "A value that ends in … was cut off on the device.",
    shown.some((row) => row.isPartial) && "* Only some versions of the metric could report it.",
  ];
  return panel("Top values", present(notes).join(" "), ranked);
}

/** A chart for each part of an extra table, such as the two margins of a joint. */
function extraPanels({ name, rows }) {
  return [...new Set(rows.map((row) => row.part))].sort().map((part) => {
    const own = rows.filter((row) => row.part === part && !row.isNoise).slice(0, RANKED_ROWS);
    const title = capitalized(name) + (part ? `: ${part} part` : "");
    if (!own.length) return panel(title, "No value stands out from the noise.");
    return panel(title, "With 95% confidence intervals.", rankChart(own));
  });
}

function groupsPanel(result, groups) {
  const segments = groups.filter(({ group }) => group);
  const rows = leadingRows(result, COMPARED_ROWS);
  if (!segments.length || !rows.length) return null;
  const isMean = isOneMean(result);
  const largest = segments.slice(0, isMean ? RANKED_ROWS : SERIES_COLORS);
  // A total, if there is one, comes first.
  const unseen = largest.reduce((left, { reports }) => left - reports, groups[0].reports);
  const notes = [
    "Where 95% confidence intervals overlap much, a gap may be only noise.",
    largest.length < segments.length && `These are the ${largest.length} largest groups.`,
    unseen > 0 && `Smaller groups, not drawn, have ${countText(unseen, reportNoun(result))}.`,
  ];
  const figure = isMean ? groupRankChart(rows[0], largest) : groupsChart(rows, largest);
  return panel("Segments", present(notes).join(" "), figure);
}

function devicesPanel(series) {
  if (series.length < 2) return null;
  const notes = [
    series[0].rolledUp && "The average of a day.",
    series.some(({ sampleRate }) => sampleRate < 1) &&
      "Estimated from a sample, with 95% confidence intervals.",
    series.some(isIncomplete) && "Striped bars are projected from the reports so far.",
    series.some(isProvisional) && "Striped periods are provisional: reports can still arrive.",
    droppedNote(series),
  ];
  return panel("Active devices", present(notes).join(" "), devicesChart(series));
}

/** Or a period that lost most of its reports would look like a fall in use. */
function droppedNote(series) {
  const loss = ({ dropped, reports }) => (dropped ? dropped / (dropped + reports) : 0);
  const worst = series.reduce((a, b) => (loss(b) > loss(a) ? b : a));
  const most = `${percentText(loss(worst))} in ${periodPhrase(worst)}`;
  return loss(worst) > 0 && `Reports that the shuffler dropped are not counted: up to ${most}.`;
}

function privacyPanel(summary, result) {
  const paragraphs = result.privacy ?? summary.privacy;
  const differs = !result.privacy && result.badge !== summary.badge;
  const note = differs ? `This is for the newest period. The one shown has ${result.badge}.` : "";
  const topic = ([title, text]) =>
    element("div", {}, element("dt", {}, title), element("dd", {}, text));
  return panel("Privacy", note, element("dl.privacy", {}, Object.entries(paragraphs).map(topic)));
}

function leftOutNote({ leftOut }) {
  const results = `${countText(leftOut, "result")} for old periods or small segments`;
  return leftOut > 0 && element("p.note", {}, `This page leaves out ${results}.`);
}
