// The few figures at the top of a metric's page.
import { periodText } from "./calendar.js";
import { isOneMean, NONE } from "./data.js";
import { element } from "./dom.js";
import {
  capitalized,
  compactText,
  countText,
  deviceNoun,
  estimateText,
  intervalText,
  percentText,
  reportNoun,
  roughCountText,
  roughShareText,
  valueText,
  withUnit,
  Z_95,
} from "./format.js";
import { tile, unexplainedRow } from "./parts.js";
import { isDoubtful, isIncomplete, statusTags } from "./status.js";

const INTERVAL_LABEL = "95% confidence interval: ";

/** Whether an extra table needs no chart: it has one row, or amounts such as quantiles. */
export function fitsTiles({ rows }) {
  return rows.length === 1 || rows.every((row) => !row.isShare);
}

export function tiles(result) {
  const extraRows = result.extras.filter(fitsTiles).flatMap(({ rows }) => rows);
  const outsideBuckets = result.isHistogram ? result.rows.filter((row) => !row.isBucket) : [];
  const volumeNote = [periodText(result), " ", statusTags(result)];
  return element(
    isDoubtful(result) ? "dl.tiles.doubtful" : "dl.tiles",
    {},
    tile(`${capitalized(reportNoun(result))}s`, countText(result.reports), volumeNote),
    devicesTile(result),
    isOneMean(result) && meanTiles(result.rows[0], isIncomplete(result)),
    [...extraRows, ...outsideBuckets].map(rowTile),
    !result.isHistogram && [clearTile(result), floorTile(result), unexplainedTile(result)],
  );
}

/** Without sampling, the reports already count the devices. */
function devicesTile(result) {
  if (result.sampleRate === 1) return null;
  const [estimate, low, high] = result.devices;
  const interval = element("span.unbroken", {}, `${countText(low)} to ${countText(high)}.`);
  const note = [INTERVAL_LABEL, interval, ` Sampled at ${percentText(result.sampleRate)}`];
  const title = `Active ${deviceNoun(result)}s${isIncomplete(result) ? " so far" : ""}`;
  return tile(title, roughCountText(estimate, low, high), note);
}

function rowTile(row) {
  const titles = { [NONE]: "Without a value", median: "Median" };
  return estimateTile(titles[row.value] ?? valueText(row), row);
}

function estimateTile(title, row) {
  const figure = element(row.isNoise ? "span.noise" : "span", {}, estimateText(row));
  const interval = [INTERVAL_LABEL, element("span.unbroken", {}, intervalText(row))];
  return tile(title, figure, row.isNoise && row.isShare ? "Cannot be told from zero" : interval);
}

function meanTiles(row, isSoFar) {
  const margin = Z_95 * row.total_std_error;
  const error = withUnit(`± ${compactText(margin, 2)}`, row.unit);
  const hasTotal = "total" in row && !row.isNoise;
  return [
    estimateTile("Mean", row),
    hasTotal && tile(isSoFar ? "Total so far" : "Total", compactText(row.total, 3), error),
  ];
}

function clearTile({ isShare, clearCount, rowCount }) {
  if (!isShare) return null;
  return tile("Above the noise", countText(clearCount), `of ${countText(rowCount, "value")}`);
}

function floorTile({ detectionFloor }) {
  if (!detectionFloor) return null;
  const floor = detectionFloor < 1 ? roughShareText(detectionFloor) : "100%";
  return tile("Detection floor", floor, "Smaller shares are lost in noise");
}

function unexplainedTile(result) {
  const row = unexplainedRow(result);
  return row && estimateTile("Unexplained share", row);
}
