// How far a result can be relied on: whether it is complete, recent, and passed its checks.
import { DAY, daysIn, endOf, isDated, periodPhrase, periodText, startOf } from "./calendar.js";
import { summaries } from "./data.js";
import { element } from "./dom.js";
import { amountText, visibleText, withUnit } from "./format.js";

const COMPLETE_ENOUGH = 0.99;
const LEAST_TO_PROJECT = 0.05;
// Reports leave after their period, so the newest result is always somewhat old.
const USUAL_DELAY = { day: 7 * DAY, week: 21 * DAY, month: 62 * DAY };

export function isIncomplete({ complete }) {
  return complete !== null && complete < COMPLETE_ENOUGH;
}

/** Reports can still arrive, and how many is unknown. */
export function isProvisional({ provisional, complete }) {
  return provisional && complete === null;
}

/** The first reports come from the devices that run most often, and nothing has allowed for it. */
export function isUncorrected(result) {
  return isIncomplete(result) && !result.corrected;
}

/**
 * The active devices once all reports are in, and the ends of their interval, which covers only
 * the sampling. Of a week or month of days, the daily average.
 */
export function expectedDevices(result) {
  const projects = isIncomplete(result) && result.complete >= LEAST_TO_PROJECT;
  const days = projects ? daysIn(result) : result.periodCount;
  const divisor = (projects ? result.complete : 1) * (result.rolledUp ? days : 1);
  return result.devices.map((devices) => devices / divisor);
}

export function isSuspect({ failedChecks }) {
  return failedChecks.length > 0;
}

/** A week or month that was rolled up from only some of its days. */
export function lacksDays(result) {
  return result.rolledUp && result.periodCount < daysIn(result);
}

/** Whether its figures should not be taken at face value. */
export function isDoubtful(result) {
  return isSuspect(result) || isUncorrected(result) || result.fewReports;
}

/** By the reader's clock, so that it also holds once the job has stopped writing the page. */
export function hasStopped({ headline }) {
  if (!isDated(headline)) return false;
  const now = Math.max(Date.now(), ...summaries.map((summary) => startOf(summary.headline)));
  return now - endOf(headline) > USUAL_DELAY[headline.span];
}

export function stoppedText({ headline }) {
  return `No results since ${periodPhrase(headline)}.`;
}

export function completeText({ complete }) {
  return complete < 0.01 ? "under 1% complete" : `${Math.floor(100 * complete + 1e-9)}% complete`;
}

/** Short labels for whatever makes a period less than whole. */
function shortfalls(result) {
  const labels = lacksDays(result) ? [`${result.periodCount} of ${daysIn(result)} days`] : [];
  if (isIncomplete(result)) labels.push(completeText(result));
  else if (isProvisional(result)) labels.push("provisional");
  return labels;
}

export function periodTitle(result) {
  const labels = [...shortfalls(result), ...(isSuspect(result) ? ["suspect"] : [])];
  return periodText(result) + (labels.length ? ` (${labels.join(", ")})` : "");
}

export function statusTags(result) {
  return [
    shortfalls(result).map((label) => element("span.tag.incomplete", {}, label)),
    isSuspect(result) && element("span.tag.alarm", {}, "suspect"),
  ];
}

export function incompleteText(result) {
  const effect = result.corrected
    ? "Its figures are corrected for the reports still to come, and have wider intervals."
    : "The first reports come from the most active devices, so its figures show no trend.";
  return `This ${result.span} is ${completeText(result)}. ${effect}`;
}

export function suspectText({ failedChecks }) {
  return `Suspect: ${failedChecks.map(visibleText).join(" ")}`;
}

export function dishonestShiftText({ dishonestShift: shift, isShare, unit }) {
  if (shift === null) return "";
  if (isShare && shift >= 1) return "1% of dishonest reports could move a share to any figure.";
  const size = amountText(shift, shift / 5, isShare, "up").replace("%", " points");
  const moved = isShare ? `a share by up to ${size}` : `the mean by up to ${withUnit(size, unit)}`;
  return `1% of dishonest reports could move ${moved}.`;
}
