// Charts over periods: trends, and the number of active devices.
import { DAY, endOf, holdsDay, startOf } from "./calendar.js";
import { countText, reportNoun, roughCountText } from "./format.js";
import { amountAxis, chart, color, errorBars, hoverText, seriesColor } from "./plot.js";
import {
  expectedDevices,
  isIncomplete,
  isProvisional,
  isSuspect,
  isUncorrected,
  lacksDays,
  periodTitle,
} from "./status.js";

const PIXELS_A_DATE = 80;
const BAND_OPACITY = "2e"; // In hexadecimal, to follow a colour.

function dateText(time) {
  return new Date(time).toISOString().slice(0, 16);
}

/** A period is drawn at its start, and owns half its length on either side. */
function edgesOf(result) {
  const half = (endOf(result) - startOf(result)) / 2;
  return [startOf(result) - half, startOf(result) + half].map(dateText);
}

function dateAxis(series, width) {
  const times = series.map(startOf);
  const leastGap = ((times.at(-1) - times[0]) * PIXELS_A_DATE) / width;
  const ticks = [times.at(-1)];
  for (const time of times.toReversed()) {
    if (ticks.at(-1) - time >= leastGap) ticks.push(time);
  }
  const [first, last] = [series[0], series.at(-1)];
  const isLong = first.span === "month" || leastGap > 31 * DAY;
  return {
    type: "date",
    range: [edgesOf(first)[0], edgesOf(last)[1]],
    tickvals: ticks.map(dateText),
    tickformat: isLong ? "%b %Y" : "%-d %b",
    showgrid: false,
  };
}

/** Runs of periods in a row. No line crosses a gap. */
function unbrokenRuns(points) {
  const runs = [];
  for (const point of points) {
    const last = runs.at(-1)?.at(-1);
    if (!last || endOf(last.result) < startOf(point.result)) runs.push([]);
    runs.at(-1).push(point);
  }
  return runs;
}

function pointTrace(points, name, hue) {
  const symbol = ({ result, row }) => {
    if (isSuspect(result)) return "x-thin";
    return row.isPartial ? "diamond" : "circle";
  };
  const isHollow = ({ result, row }) => row.isNoise || isIncomplete(result) || lacksDays(result);
  return {
    x: points.map(({ result }) => result.period),
    y: points.map(({ row }) => row.estimate),
    mode: "markers",
    marker: {
      size: points.map((point) => (symbol(point) !== "circle" ? 8 : points.length > 40 ? 3 : 6)),
      symbol: points.map(symbol),
      color: points.map((point) => (isHollow(point) ? color("surface") : hue)),
      opacity: 1,
      line: { color: hue, width: 1.2 },
    },
    hovertext: points.map(({ result, row }) => hoverText(`${name}, ${periodTitle(result)}`, row)),
  };
}

function runTraces(run, name, hue) {
  const points = pointTrace(run, name, hue);
  const rows = run.map(({ row }) => row);
  const band = {
    x: [...points.x, ...points.x.toReversed()],
    y: [...rows.map((row) => row.high), ...rows.map((row) => row.low).reverse()],
    mode: "lines",
    fill: run.length > 1 ? "toself" : "none",
    fillcolor: hue + BAND_OPACITY,
    line: { width: run.length > 1 ? 0 : 8, color: hue + BAND_OPACITY },
    hoverinfo: "skip",
  };
  // The line is dotted from the last period whose figure is settled.
  const firstOpen = run.findIndex(({ result }) => isIncomplete(result) || isProvisional(result));
  const settled = firstOpen < 0 ? run.length : firstOpen;
  const part = (start, end, dash) => ({
    x: points.x.slice(start, end),
    y: points.y.slice(start, end),
    mode: "lines",
    line: { color: hue, width: 1.6, dash },
    hoverinfo: "skip",
  });
  const dash = rows.every((row) => row.isNoise) ? "dot" : "solid";
  const open = settled < run.length ? [part(Math.max(settled - 1, 0), run.length, "dot")] : [];
  return [band, part(0, settled, dash), ...open, points];
}

/** Suspect periods, and incomplete ones that are not corrected, never join the line. */
function lineTraces({ points, name, hue }, showsIncomplete) {
  const known = points.filter(
    ({ result, row }) => row && (showsIncomplete || !isUncorrected(result)),
  );
  const isApart = ({ result }) => isSuspect(result) || isUncorrected(result);
  const [apart, joined] = [known.filter(isApart), known.filter((point) => !isApart(point))];
  return [
    ...unbrokenRuns(joined).flatMap((run) => runTraces(run, name, seriesColor(hue))),
    ...(apart.length ? [pointTrace(apart, name, seriesColor(hue))] : []),
  ];
}

function incompleteShapes(series) {
  const runs = unbrokenRuns(series.filter(isIncomplete).map((result) => ({ result })));
  return runs.map((run) => ({
    type: "rect",
    x0: edgesOf(run[0].result)[0],
    x1: edgesOf(run.at(-1).result)[1],
    fillcolor: color("caution"),
    line: { width: 0 },
    layer: "below",
    opacity: 0.7,
    label: { text: "incomplete", textangle: -90, font: { size: 11, color: color("caution-ink") } },
  }));
}

/** A new version is marked before the first period that has it. */
function definitionMarks(series, definitions) {
  const starts = definitions.map(({ period }) =>
    series.find((result) => holdsDay(result, period) || result.period > period),
  );
  return [...new Set(starts)]
    .filter((result) => result && result !== series[0])
    .map((result) => ({
      x: edgesOf(result)[0],
      text: starts.flatMap((each, index) => (each === result ? `v${index + 2}` : [])).join(", "),
    }));
}

function timeLayout(series, definitions, width) {
  const marks = definitionMarks(series, definitions);
  const line = { color: color("muted"), width: 1, dash: "dash" };
  const rules = marks.map(({ x }) => ({ type: "line", x0: x, x1: x, line }));
  const fullHeight = { yref: "paper", y0: 0, y1: 1 };
  const above = { yref: "paper", y: 1, yanchor: "bottom", showarrow: false };
  return {
    xaxis: dateAxis(series, width),
    shapes: [...incompleteShapes(series), ...rules].map((shape) => ({ ...shape, ...fullHeight })),
    annotations: marks.map((mark) => ({ ...mark, ...above })),
    margin: { l: 48, r: 12, t: marks.length ? 20 : 8, b: 24 },
  };
}

/** Each of `lines` through the results in `series`, inside its interval. */
export function trendChart(lines, series, { definitions, showsIncomplete, isOnlyChart }) {
  const names = lines.map(({ name }) => name).join(", ");
  const description = `${names} over time. Choose a period above for figures.`;
  return chart(description, isOnlyChart ? 280 : 170, (width) => ({
    traces: lines.flatMap((line) => lineTraces(line, showsIncomplete)),
    layout: { ...timeLayout(series, definitions, width), yaxis: amountAxis(lines[0].row) },
  }));
}

export function devicesChart(series) {
  const devicesText = (result) =>
    `${periodTitle(result)}: ${roughCountText(...expectedDevices(result))} devices` +
    `${result.rolledUp ? " a day" : ""}, from ${countText(result.reports, reportNoun(result))}`;
  const rows = series
    .map(expectedDevices)
    .map(([estimate, low, high]) => ({ estimate, low, high }));
  const isOpen = (result) => isIncomplete(result) || isProvisional(result);
  return chart(`Active devices in each period. ${devicesText(series.at(-1))}`, 190, (width) => ({
    traces: [
      {
        type: "bar",
        x: series.map(({ period }) => period),
        y: rows.map(({ estimate }) => estimate),
        error_y: { ...errorBars(rows, color("ink")), width: 0 },
        hovertext: series.map(devicesText),
        marker: {
          color: color("bar"),
          pattern: {
            shape: series.map((result) => (isOpen(result) ? "/" : "")),
            fillmode: "overlay",
            fgcolor: color("surface"),
          },
        },
      },
    ],
    layout: { xaxis: dateAxis(series, width), yaxis: { tickformat: "~s" }, bargap: 0.3 },
  }));
}
