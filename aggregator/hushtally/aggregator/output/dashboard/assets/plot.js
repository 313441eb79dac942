// What all charts share: the look, and handing them to Plotly.
import { element } from "./dom.js";
import { estimateText, intervalText } from "./format.js";

export const SERIES_COLORS = 8;

const drawings = new WeakMap();

export function color(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

export function seriesColor(index) {
  return color(`series-${index % SERIES_COLORS}`);
}

/** Plotly reads tags in its text, links among them. */
export function plotText(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

export function hoverText(title, row) {
  const caveat = row.isNoise ? "<br>Within noise" : "";
  return `${plotText(title)}<br><b>${estimateText(row)}</b> (${intervalText(row)})${caveat}`;
}

export function errorBars(rows, barColor) {
  const reach = (distance) => (Number.isFinite(distance) ? distance : 0);
  return {
    array: rows.map((row) => reach(row.high - row.estimate)),
    arrayminus: rows.map((row) => reach(row.estimate - row.low)),
    color: barColor,
    thickness: 1.3,
    width: 3,
  };
}

/** It includes zero, since a stretched axis would make noise look like movement. */
export function amountAxis({ isShare, unit }) {
  const zero = { zeroline: !isShare, zerolinecolor: color("noise") };
  const title = unit ? { title: { text: plotText(unit), font: { size: 12 }, standoff: 6 } } : {};
  return { tickformat: isShare ? "~%" : ",~g", rangemode: "tozero", ...zero, ...title };
}

/** Places 0, 1, 2... with labels, since Plotly would read values as dates or numbers. */
export function labelAxis(labels, step = 1, offset = 0) {
  const places = labels.map((_, place) => place).filter((place) => place % step === 0);
  return {
    tickvals: places.map((place) => place + offset),
    ticktext: places.map((place) => plotText(labels[place])),
    showgrid: false,
  };
}

/** A place for a chart. `figure(width, height)` gives its traces and layout once it is on the page. */
export function chart(description, height, figure) {
  const style = `min-height: ${height}px`;
  const place = element("div.chart", { role: "img", "aria-label": description, style });
  drawings.set(place, figure);
  return place;
}

export function swatch(index) {
  return element("i.swatch", { style: `background: var(--series-${index % SERIES_COLORS})` });
}

export function legend(labels) {
  const entry = (label, index) => element("li", {}, swatch(index), element("bdi", {}, label));
  return element("ul.legend", {}, labels.map(entry));
}

export function drawCharts(root) {
  const places = [...root.querySelectorAll(".chart")];
  if (places.length && !window.Plotly) startPlotly();
  return Promise.all(places.map(drawChart));
}

export function discardCharts(root) {
  for (const place of root.querySelectorAll(".js-plotly-plot")) window.Plotly.purge(place);
}

/** It takes a phone about a second, and the overview has no use for it. */
function startPlotly() {
  document.head.append(element("script", {}, document.getElementById("library").textContent));
}

function drawChart(place) {
  const { traces, layout } = drawings.get(place)(place.clientWidth, place.clientHeight);
  const axis = {
    automargin: true,
    fixedrange: true,
    gridcolor: color("line"),
    ticklabelstandoff: 5,
    zeroline: false,
  };
  const font = { family: getComputedStyle(place).fontFamily, size: 12, color: color("muted") };
  const look = {
    width: place.clientWidth,
    height: place.clientHeight,
    margin: { l: 8, r: 12, t: 8, b: 24 },
    paper_bgcolor: color("surface"),
    plot_bgcolor: color("surface"),
    font,
    hoverlabel: {
      bgcolor: color("surface"),
      bordercolor: color("noise"),
      font: { ...font, color: color("ink") },
    },
    showlegend: false,
    dragmode: false,
  };
  const axes = { xaxis: { ...axis, ...layout.xaxis }, yaxis: { ...axis, ...layout.yaxis } };
  return window.Plotly.react(
    place,
    traces.map((trace) => ({ hoverinfo: "text", ...trace })),
    { ...look, ...layout, ...axes },
    { displayModeBar: false },
  );
}
