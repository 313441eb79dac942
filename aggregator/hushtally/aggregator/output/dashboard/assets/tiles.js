// The few figures at the top of a metric's page.
import { NONE, isOneMean } from "./data.js";
import { element } from "./dom.js";
import {
  Z_95,
  capitalized,
  compactText,
  countText,
  deviceNoun,
  intervalText,
  periodText,
  reportNoun,
  roughCountText,
  roughShareText,
  valueText,
  verdictText,
} from "./format.js";
import { provisionalTag, unexplainedRow } from "./parts.js";

const TILE_TITLES = new Map([
  [NONE, "Without a value"],
  ["median", "Median"],
]);

/** Whether an extra table needs no chart: it has one row, or amounts such as quantiles. */
export function fitsTiles({ rows }) {
  return rows.length === 1 || rows.every((row) => !row.isShare);
}

export function tiles(finding) {
  const extraRows = finding.extras.filter(fitsTiles).flatMap(({ rows }) => rows);
  const outsideBuckets = finding.isHistogram ? finding.rows.filter((row) => !row.isBucket) : [];
  const volumeNote = [periodText(finding), " ", provisionalTag(finding)];
  return element(
    "dl.tiles",
    {},
    tile(`${capitalized(reportNoun(finding))}s`, countText(finding.reports), volumeNote),
    devicesTile(finding),
    isOneMean(finding) && meanTiles(finding.rows[0]),
    [...extraRows, ...outsideBuckets].map(rowTile),
    !finding.isHistogram && [clearTile(finding), floorTile(finding), unexplainedTile(finding)],
  );
}

function tile(title, figure, note) {
  return element(
    "div.panel",
    {},
    element("dt", {}, title),
    element("dd.figure", {}, figure),
    element("dd.note", {}, note),
  );
}

/** Without sampling, the reports already count the devices. */
function devicesTile(finding) {
  if (finding.sampleRate === 1) return null;
  const [estimate, low, high] = finding.devices;
  const interval = element("span.unbroken", {}, `${countText(low)} to ${countText(high)}`);
  const rate = `${Number((100 * finding.sampleRate).toPrecision(3))}%`;
  const note = ["95% interval: ", interval, `. Sampled at ${rate}`];
  return tile(`Active ${deviceNoun(finding)}s`, roughCountText(estimate), note);
}

function rowTile(row) {
  return estimateTile(TILE_TITLES.get(row.value) ?? valueText(row), row);
}

function estimateTile(title, row) {
  const figure = element(row.isNoise ? "span.noise" : "span", {}, verdictText(row));
  const interval = ["95% interval: ", element("span.unbroken", {}, intervalText(row))];
  return tile(title, figure, row.isNoise && row.isShare ? "Cannot be told from zero" : interval);
}

function meanTiles(row) {
  const margin = Z_95 * row.total_std_error;
  const hasTotal = "total" in row && !row.isNoise;
  return [
    estimateTile("Mean", row),
    hasTotal && tile("Total", compactText(row.total, 3), `± ${compactText(margin, 2)}`),
  ];
}

function clearTile({ isShare, clearCount, rowCount }) {
  if (!isShare) return null;
  return tile("Above the noise", countText(clearCount), `of ${countText(rowCount, "value")}`);
}

function floorTile({ detectionFloor }) {
  if (!detectionFloor) return null;
  return tile("Detection floor", roughShareText(detectionFloor), "Smaller shares are lost in noise");
}

function unexplainedTile(finding) {
  const row = unexplainedRow(finding);
  return row && estimateTile("Unexplained share", row);
}
