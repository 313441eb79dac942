// Charts of one period: ranked values, a histogram, and groups side by side.
import { rowNamed } from "./data.js";
import { bucketEdges, groupText, shortened, valueText, verdictText } from "./format.js";
import {
  amountAxis,
  chart,
  color,
  errorBars,
  hoverText,
  labelAxis,
  legend,
  seriesColor,
} from "./plot.js";

const ROW_HEIGHT = 26;
const THICKEST_BAR = 26;
const DOT_HEIGHT = 12;
const AXIS_HEIGHT = 40;
const PIXELS_A_LABEL_CHARACTER = 18;
const PIXELS_AN_EDGE_LABEL = 46;

function rowAxis(labels, width) {
  const length = Math.floor(width / PIXELS_A_LABEL_CHARACTER);
  return {
    ...labelAxis(labels.map((label) => shortened(label, length))),
    range: [labels.length - 0.5, -0.5],
    tickfont: { color: color("ink") },
  };
}

function marks(rows) {
  return {
    hovertext: rows.map((row) => hoverText(valueText(row), row)),
    marker: { color: rows.map((row) => color(row.isNoise ? "noise" : "bar")), size: 9 },
  };
}

function floorLine(floor) {
  const line = { color: color("muted"), width: 1, dash: "dot" };
  return { type: "line", x0: floor, x1: floor, yref: "paper", y0: 0, y1: 1, line };
}

/** Shares as bars and means as dots, one a line, each with its interval. */
export function rankChart(rows, floor = null) {
  const { isShare } = rows[0];
  const description = rows.map((row) => `${valueText(row)}: ${verdictText(row)}`).join("; ");
  const form = isShare ? { type: "bar", orientation: "h" } : { mode: "markers" };
  return chart(description, rows.length * ROW_HEIGHT + AXIS_HEIGHT, (width, height) => ({
    traces: [
      {
        ...form,
        ...marks(rows),
        x: rows.map((row) => row.estimate),
        y: rows.map((_, place) => place),
        error_x: errorBars(rows, color("ink")),
      },
    ],
    layout: {
      xaxis: amountAxis(isShare),
      yaxis: rowAxis(rows.map(valueText), width),
      bargap: Math.max(0.3, 1 - (rows.length * THICKEST_BAR) / (height - AXIS_HEIGHT)),
      shapes: floor ? [floorLine(floor)] : [],
    },
  }));
}

export function histogramChart(rows) {
  return chart("The share of each bucket. The table below has the figures.", 300, (width) => {
    const step = Math.ceil((rows.length * PIXELS_AN_EDGE_LABEL) / width);
    const bars = {
      ...marks(rows),
      type: "bar",
      y: rows.map((row) => row.estimate),
      error_y: { ...errorBars(rows, color("ink")), width: 0 },
    };
    const upperEdges = rows.slice(0, -1).map((row) => bucketEdges(row)[1]);
    const xaxis = { ...labelAxis(upperEdges, step, 0.5), ticks: "outside" };
    return { traces: [bars], layout: { xaxis, yaxis: amountAxis(true), bargap: 0.08 } };
  });
}

/** One row's estimate in each of the `groups`, one a line. */
export function groupRankChart({ value }, groups) {
  const inGroup = (group) => {
    const row = rowNamed(group, value);
    return row && { ...row, value: group.group, isOneMean: false };
  };
  return rankChart(groups.map(inGroup).filter(Boolean));
}

/** For each of `rows`, a dot and interval from each of the `groups`. */
export function groupsChart(rows, groups) {
  const groupTrace = (group, index) => {
    const offset = (0.7 * (index - (groups.length - 1) / 2)) / groups.length;
    const own = rows.map((row) => rowNamed(group, row.value));
    const found = own.filter(Boolean);
    return {
      mode: "markers",
      x: found.map((row) => row.estimate),
      y: found.map((row) => own.indexOf(row) + offset),
      error_x: { ...errorBars(found, seriesColor(index)), width: 3, thickness: 1.5 },
      hovertext: found.map((row) => hoverText(groupText(group.group), row)),
      marker: {
        color: seriesColor(index),
        size: 6,
        symbol: found.map((row) => (row.isNoise ? "circle-open" : "circle")),
      },
    };
  };
  const height = rows.length * (groups.length * DOT_HEIGHT + 16) + AXIS_HEIGHT;
  return [
    legend(groups.map(({ group }) => groupText(group))),
    chart("Leading values by segment. Choose a segment above for figures.", height, (width) => ({
      traces: groups.map(groupTrace),
      layout: { xaxis: amountAxis(rows[0].isShare), yaxis: rowAxis(rows.map(valueText), width) },
    })),
  ];
}
