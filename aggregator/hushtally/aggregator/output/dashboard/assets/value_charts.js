// Charts of one period: ranked values, a histogram, and groups side by side.
import { rowNamed } from "./data.js";
import { bucketEdges, estimateText, groupText, valueText } from "./format.js";
import { shortLabels } from "./labels.js";
import {
  amountAxis,
  chart,
  color,
  errorBars,
  hoverText,
  labelAxis,
  legend,
  plotText,
  seriesColor,
} from "./plot.js";
import { isSuspect } from "./status.js";

const ROW_HEIGHT = 26;
const THICKEST_BAR = 26;
const DOT_HEIGHT = 12;
const ROW_GAP = 16;
const AXIS_HEIGHT = 40;
const LABEL_HEIGHT = 16;
const LONGEST_SIDE_LABEL = 20;
const PIXELS_A_CHARACTER = 7.5;
const PIXELS_AN_EDGE_LABEL = 46;

/** Long labels stand above their rows, where they have the whole width. */
function labelHeight(labels) {
  return labels.some((label) => label.length > LONGEST_SIDE_LABEL) ? LABEL_HEIGHT : 0;
}

/** The layout of rows 0, 1, 2... whose marks are `thickness` pixels high. */
function rowLayout(labels, width, thickness) {
  const font = { color: color("ink") };
  if (!labelHeight(labels)) {
    return { yaxis: { ...labelAxis(labels), range: [labels.length - 0.5, -0.5], tickfont: font } };
  }
  const above = { xref: "paper", x: 0, xanchor: "left", yanchor: "bottom", yshift: thickness / 2 };
  const annotation = (label, y) => ({ ...above, y, text: plotText(label), font, showarrow: false });
  return {
    yaxis: { visible: false, range: [labels.length - 0.6, -0.75] },
    annotations: shortLabels(labels, Math.floor(width / PIXELS_A_CHARACTER)).map(annotation),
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
  const description = rows.map((row) => `${valueText(row)}: ${estimateText(row)}`).join("; ");
  const form = isShare ? { type: "bar", orientation: "h" } : { mode: "markers" };
  const labels = rows.map((row) => valueText(row) + (row.isPartial ? " *" : ""));
  const reserved = labelHeight(labels);
  const least = rows.length * (ROW_HEIGHT + reserved) + AXIS_HEIGHT;
  return chart(description, least, (width, height) => {
    const rowHeight = (height - AXIS_HEIGHT) / rows.length;
    const thickness = Math.min(0.7 * (rowHeight - 1.5 * reserved), THICKEST_BAR);
    const trace = {
      ...form,
      ...marks(rows),
      x: rows.map((row) => row.estimate),
      y: rows.map((_, place) => place),
      error_x: errorBars(rows, color("ink")),
    };
    const layout = {
      xaxis: amountAxis(rows[0]),
      ...rowLayout(labels, width, thickness),
      bargap: 1 - thickness / rowHeight,
      shapes: floor ? [floorLine(floor)] : [],
    };
    return { traces: [trace], layout };
  });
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
    const { title } = amountAxis({ unit: rows[0].edgeUnit });
    const xaxis = {
      ...labelAxis(upperEdges, step, 0.5),
      ticks: "outside",
      ...(title && { title }),
    };
    return { traces: [bars], layout: { xaxis, yaxis: amountAxis(rows[0]), bargap: 0.08 } };
  });
}

/** One row's estimate in each of the `groups`, one a line. */
export function groupRankChart({ value }, groups) {
  const inGroup = (group) => {
    const row = rowNamed(group, value);
    const label = group.group + (isSuspect(group) ? " (suspect)" : "");
    return row && { ...row, value: label, isOneMean: false };
  };
  return rankChart(groups.map(inGroup).filter(Boolean));
}

/** For each of `rows`, a dot and interval from each of the `groups`. */
export function groupsChart(rows, groups) {
  const labels = rows.map(valueText);
  const thickness = groups.length * DOT_HEIGHT;
  const rowHeight = thickness + ROW_GAP + labelHeight(labels);
  const groupTrace = (group, index) => {
    const offset = ((index - (groups.length - 1) / 2) * DOT_HEIGHT) / rowHeight;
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
  const height = rows.length * rowHeight + AXIS_HEIGHT;
  return [
    legend(groups.map((each) => groupText(each.group) + (isSuspect(each) ? " (suspect)" : ""))),
    chart("Leading values by segment. Choose a segment above for figures.", height, (width) => ({
      traces: groups.map(groupTrace),
      layout: { xaxis: amountAxis(rows[0]), ...rowLayout(labels, width, thickness) },
    })),
  ];
}
