// Charts over periods: trends, and the number of reports.
import { rowNamed } from "./data.js";
import { countText, periodText, reportNoun, shortened, valueText } from "./format.js";
import { amountAxis, chart, color, hoverText, legend, seriesColor } from "./plot.js";

const PIXELS_A_DATE = 80;
const DAY = 86_400_000;
const LONGEST_STEP = { day: DAY, week: 7 * DAY, month: 31 * DAY };
const LONGEST_NAME = 40;
const BAND_OPACITY = "2e"; // In hexadecimal, to follow a colour.

function dateAxis(series, width) {
  const times = series.map(({ period }) => Date.parse(period));
  const leastGap = ((times.at(-1) - times[0]) * PIXELS_A_DATE) / width;
  const ticks = [times.at(-1)];
  for (const time of times.toReversed()) {
    if (ticks.at(-1) - time >= leastGap) ticks.push(time);
  }
  return {
    type: "date",
    tickvals: ticks.map((time) => new Date(time).toISOString().slice(0, 10)),
    tickformat: series[0].span === "month" ? "%b %Y" : "%-d %b",
    showgrid: false,
  };
}

function periodTitle(finding) {
  return periodText(finding) + (finding.provisional ? " (provisional)" : "");
}

/** Stretches of periods in a row for which the page has the value. No line crosses a gap. */
function unbrokenRuns(series, value) {
  const runs = [];
  let lastTime = -Infinity;
  for (const finding of series) {
    const [row, time] = [rowNamed(finding, value), Date.parse(finding.period)];
    if (!row) continue;
    if (time - lastTime > LONGEST_STEP[finding.span]) runs.push([]);
    runs.at(-1).push({ finding, row });
    lastTime = time;
  }
  return runs;
}

function runTraces(run, hue) {
  const x = run.map(({ finding }) => finding.period);
  const rows = run.map(({ row }) => row);
  const isAllNoise = rows.every((row) => row.isNoise);
  const band = {
    x: [...x, ...x.toReversed()],
    y: [...rows.map((row) => row.high), ...rows.map((row) => row.low).reverse()],
    mode: "lines",
    fill: run.length > 1 ? "toself" : "none",
    fillcolor: hue + BAND_OPACITY,
    line: { width: run.length > 1 ? 0 : 8, color: hue + BAND_OPACITY },
    hoverinfo: "skip",
  };
  const line = {
    x,
    y: rows.map((row) => row.estimate),
    mode: "lines+markers",
    line: { color: hue, width: 1.6, dash: isAllNoise ? "dot" : "solid" },
    marker: {
      size: run.length > 40 ? 3 : 6,
      color: rows.map((row) => (row.isNoise ? color("surface") : hue)),
      line: { color: hue, width: 1 },
    },
    hovertext: run.map(({ finding, row }) =>
      hoverText(`${shortened(valueText(row), LONGEST_NAME)}, ${periodTitle(finding)}`, row),
    ),
  };
  return [band, line];
}

/** A line for each of `rows` through the findings in `series`, inside its interval. */
export function trendChart(rows, series) {
  const names = rows.map((row) => shortened(valueText(row), LONGEST_NAME));
  const description = `${names.join(", ")} over time. Choose a period above for figures.`;
  return [
    legend(names),
    chart(description, 300, (width) => ({
      traces: rows.flatMap(({ value }, index) =>
        unbrokenRuns(series, value).flatMap((run) => runTraces(run, seriesColor(index))),
      ),
      layout: { xaxis: dateAxis(series, width), yaxis: amountAxis(rows[0].isShare) },
    })),
  ];
}

export function volumeChart(series) {
  const volumeText = (finding) =>
    `${periodTitle(finding)}: ${countText(finding.reports, reportNoun(finding))}`;
  return chart(`Reports in each period. ${volumeText(series.at(-1))}`, 190, (width) => ({
    traces: [
      {
        type: "bar",
        x: series.map(({ period }) => period),
        y: series.map(({ reports }) => reports),
        hovertext: series.map(volumeText),
        marker: {
          color: color("bar"),
          pattern: {
            shape: series.map(({ provisional }) => (provisional ? "/" : "")),
            fillmode: "overlay",
            fgcolor: color("surface"),
          },
        },
      },
    ],
    layout: { xaxis: dateAxis(series, width), yaxis: { tickformat: "~s" }, bargap: 0.3 },
  }));
}
