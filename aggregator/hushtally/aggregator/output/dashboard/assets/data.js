// Reading what page_data.py put in the page.

export const NONE = "(none)";

// Rows whose intervals are within this factor of the first row's are rounded as it is.
const SIMILAR_MARGINS = 3;

const resultsByName = new Map();
const contents = JSON.parse(document.getElementById("contents").textContent);

export const { withoutResults, problemCount } = contents;
export const summaries = contents.summaries.map((summary) => ({
  ...summary,
  headline: withRows(summary.headline, summary.unit),
}));

/** All results of a metric, by span and then oldest first. */
export function resultsOf(summary) {
  if (!resultsByName.has(summary.name)) resultsByName.set(summary.name, unpack(summary));
  return resultsByName.get(summary.name);
}

async function unpack(summary) {
  const packed = document.querySelectorAll("script.results")[summaries.indexOf(summary)];
  const binary = atob(packed.textContent);
  const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return (await new Response(stream).json()).map((result) => withRows(result, summary.unit));
}

function withRows(result, unit) {
  const extras = Object.entries(result.extras).map(([name, table]) => ({
    name,
    rows: rowsOf(table, unit),
  }));
  const { quantity } = result.table;
  const rows = rowsOf(result.table, unit, result.detectionFloor);
  const [isShare, isHistogram] = [quantity !== "mean", quantity === "bucket"];
  if (isOneMean({ ...result, isShare })) rows[0].isOneMean = true;
  if (!isShare) markUnknownMeans(rows, extras, result.range);
  return { ...result, unit, isShare, isHistogram, isSet: quantity === "prevalence", rows, extras };
}

/** If no report may hold a value, or the interval is the whole range, a mean says nothing. */
function markUnknownMeans(rows, extras, [lowest, highest]) {
  const mayBeEmpty = extras.some(({ name, rows: [none] }) => name === "none" && none.high >= 1);
  for (const row of rows) row.isNoise = mayBeEmpty || (row.low <= lowest && row.high >= highest);
}

/** What a row, or a change in one, needs to be shown as text. */
export function describedRow(value, quantity, unit) {
  const isShare = quantity !== "mean" && quantity !== "quantile";
  return {
    value,
    isShare,
    isBucket: quantity === "bucket" && value !== NONE,
    unit: isShare ? "" : unit,
    edgeUnit: unit,
  };
}

function rowsOf({ columns, quantity }, unit, detectionFloor = null) {
  const names = Object.keys(columns);
  const rows = columns.value.map((value, index) => {
    const row = describedRow(value, quantity, unit);
    for (const name of names) row[name] = columns[name][index];
    row.detectionFloor = detectionFloor;
    row.isPartial = Boolean(row.partial);
    row.low ??= -Infinity;
    row.high ??= Infinity;
    const margin = (row.high - row.low) / 2;
    const firstMargin = row.isShare ? (columns.high[0] - columns.low[0]) / 2 : 0;
    row.margin = firstMargin < SIMILAR_MARGINS * margin ? Math.max(margin, firstMargin) : margin;
    return row;
  });
  return quantity === "bucket" ? rows : withoutRankedNoise(rows);
}

/** An order by size would be read as a ranking, so values within noise go by name. */
function withoutRankedNoise(rows) {
  const noise = rows.filter((row) => row.isNoise).sort((a, b) => (a.value < b.value ? -1 : 1));
  return rows.filter((row) => !row.isNoise).concat(noise);
}

export function isOneMean({ isShare, rowCount }) {
  return !isShare && rowCount === 1;
}

/** The rows that sum a result up: a histogram's quantiles, or else its own. */
export function keyRows(result) {
  return result.extras.find(({ name }) => name === "quantiles")?.rows ?? result.rows;
}

/** The first few key rows that stand out from the noise. */
export function leadingRows(result, count) {
  return keyRows(result)
    .slice(0, count)
    .filter((row) => !row.isNoise);
}

/** The same, but a list that fits whole keeps its values within noise, as none is picked out. */
export function shownRows(result, count) {
  const leading = leadingRows(result, count);
  return leading.length && result.rowCount <= count ? keyRows(result) : leading;
}

export function rowNamed(result, value) {
  const isNamed = (row) => row.value === value;
  return keyRows(result).find(isNamed) ?? result.rows.find(isNamed);
}
