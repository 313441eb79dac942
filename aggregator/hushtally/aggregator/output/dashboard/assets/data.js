// Reading what page_data.py put in the page.

export const NONE = "(none)";

// Rows whose intervals are within this factor of the first row's are rounded as it is.
const SIMILAR_MARGINS = 3;

const findingsById = new Map();
const contents = JSON.parse(document.getElementById("contents").textContent);

export const { withoutResults } = contents;
export const summaries = contents.summaries.map((summary) => ({
  ...summary,
  headline: withRows(summary.headline),
}));

/** All findings of one version of a metric, by span and then oldest first. */
export function findingsOf(summary) {
  if (!findingsById.has(summary.id)) findingsById.set(summary.id, unpack(summary));
  return findingsById.get(summary.id);
}

async function unpack(summary) {
  const packed = document.querySelectorAll("script.findings")[summaries.indexOf(summary)];
  const binary = atob(packed.textContent);
  const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return (await new Response(stream).json()).map(withRows);
}

function withRows(finding) {
  const extras = Object.entries(finding.extras).map(([name, table]) => ({
    name,
    rows: rowsOf(table),
  }));
  const { isShare, isHistogram } = finding.table;
  const rows = rowsOf(finding.table, finding.detectionFloor);
  if (isOneMean({ ...finding, isShare })) rows[0].isOneMean = true;
  // If it may be that no report holds a value, a mean is only the middle of its range.
  if (extras.some(({ name, rows: [none] }) => name === "none" && none.high >= 1)) {
    for (const row of rows) row.isNoise = true;
  }
  return { ...finding, isShare, isHistogram, rows, extras };
}

function rowsOf({ columns, isShare, isHistogram }, detectionFloor = null) {
  const names = Object.keys(columns);
  const firstMargin = isShare ? (columns.high[0] - columns.low[0]) / 2 : 0;
  return columns.value.map((_, index) => {
    const row = { isShare, detectionFloor };
    for (const name of names) row[name] = columns[name][index];
    row.low ??= -Infinity;
    row.high ??= Infinity;
    const margin = (row.high - row.low) / 2;
    row.margin = firstMargin < SIMILAR_MARGINS * margin ? Math.max(margin, firstMargin) : margin;
    row.isBucket = isHistogram && row.value !== NONE;
    return row;
  });
}

export function isOneMean({ isShare, rowCount }) {
  return !isShare && rowCount === 1;
}

/** The rows that sum a finding up: a histogram's quantiles, or else its own. */
export function keyRows(finding) {
  return finding.extras.find(({ name }) => name === "quantiles")?.rows ?? finding.rows;
}

/** The first few key rows, without those that are only noise, unless all are. */
export function leadingRows(finding, count) {
  const rows = keyRows(finding);
  const clear = rows.filter((row) => !row.isNoise);
  return (clear.length ? clear : rows).slice(0, count);
}

export function rowNamed(finding, value) {
  const isNamed = (row) => row.value === value;
  return keyRows(finding).find(isNamed) ?? finding.rows.find(isNamed);
}
