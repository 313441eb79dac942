// The panel that follows chosen values through time.
import { currentChoice, recordChoice } from "./address.js";
import { dayText } from "./calendar.js";
import { leadingRows, rowNamed } from "./data.js";
import { element, panel, present } from "./dom.js";
import { valueText, visibleText } from "./format.js";
import { shortLabels } from "./labels.js";
import { Lines } from "./lines.js";
import { discardCharts, drawCharts, swatch } from "./plot.js";
import { isIncomplete, isProvisional, isSuspect, isUncorrected } from "./status.js";
import { trendChart } from "./time_charts.js";

const DEFAULT_LINES = 4;
const LONGEST_NAME = 40;
// A line that stays this many times below another would lie flat on the same axis.
const WIDEST_RATIO = 8;

/** The panel, and the lines that the table of values adds to. Null without a history. */
export function trendPanel(summary, result, series) {
  if (series.length < 2) return null;
  const figure = element("div.trend");
  const settled = series.findLast((each) => !isUncorrected(each) && !isSuspect(each));
  const [leading = []] = [result, settled ?? result]
    .map((each) => leadingRows(each, DEFAULT_LINES).map(({ value }) => value))
    .filter((values) => values.length);
  const lines = new Lines(leading, (wasAdded) => {
    update();
    if (wasAdded) section.scrollIntoView({ block: "nearest" });
  });
  const note = "Bands are 95% confidence intervals: a movement inside one may be only noise.";
  const toggle = series.some(isUncorrected) && incompleteToggle(update);
  const section = panel("Trend", note, figure, toggle, definitionList(summary, series));
  section.tabIndex = -1;

  function fill() {
    const remove = (value) => {
      lines.toggle(value);
      (figure.querySelector("button") ?? section).focus();
    };
    const canRemove = result.rowCount > 1;
    figure.replaceChildren(...present(trendFigure(summary, series, lines, canRemove && remove)));
  }

  function update() {
    discardCharts(figure);
    fill();
    drawCharts(figure.closest(".columns"));
  }

  fill();
  return { section, lines };
}

function incompleteToggle(update) {
  const box = element("input", {
    type: "checkbox",
    checked: currentChoice().incomplete === "show",
    onchange: () => {
      recordChoice({ incomplete: box.checked ? "show" : undefined }, true);
      update();
    },
  });
  const text = "Show incomplete periods. They lean toward the most active devices.";
  return element("label.check", {}, box, text);
}

function trendFigure(summary, series, lines, remove) {
  const all = lines.entries().map((line) => ({
    ...line,
    points: series.map((result) => ({ result, row: rowNamed(result, line.value) })),
  }));
  if (!all.length) {
    const hint = remove ? " Choose Plot in the table to follow one." : "";
    return [element("p.mean.noise", {}, `No value is plotted.${hint}`)];
  }
  for (const line of all) line.row = line.points.findLast(({ row }) => row)?.row;
  const fullNames = all.map(({ row, value }) => (row ? valueText(row) : visibleText(value)));
  for (const [index, name] of shortLabels(fullNames, LONGEST_NAME).entries()) {
    Object.assign(all[index], { name, fullName: fullNames[index] });
  }
  const axes = byAxis(all.filter(({ row }) => row));
  const options = {
    definitions: summary.definitions,
    showsIncomplete: currentChoice().incomplete === "show",
    isOnlyChart: axes.length === 1,
  };
  const absent = all.filter(({ row }) => !row);
  return [
    axes.map((own) => [lineLegend(own, remove), trendChart(own, series, options)]),
    absent.length > 0 && lineLegend(absent, remove),
    trendNotes(all).map((text) => element("p.note", {}, text)),
  ];
}

/** Lines share an axis if they measure the same thing and are of a similar size. */
function byAxis(lines) {
  const size = ({ points }) =>
    Math.max(...points.map(({ row }) => (row ? Math.abs(row.estimate) : 0)));
  const axes = [];
  for (const line of lines.toSorted((a, b) => size(b) - size(a))) {
    const fits = ([first]) =>
      first.row.isShare === line.row.isShare && size(first) <= WIDEST_RATIO * size(line);
    const axis = axes.find(fits);
    if (axis) axis.push(line);
    else axes.push([line]);
  }
  return axes;
}

function lineLegend(lines, remove) {
  const entry = ({ value, hue, name, fullName }) => {
    const parts = [swatch(hue), element("bdi", { title: fullName }, name)];
    if (!remove) return element("li", {}, parts);
    const button = { type: "button", "aria-label": `Remove the line of ${fullName}` };
    const cross = element("span.note", {}, "×");
    return element(
      "li",
      {},
      element("button.chip", { ...button, onclick: () => remove(value) }, parts, cross),
    );
  };
  return element("ul.legend", {}, lines.map(entry));
}

function trendNotes(lines) {
  const points = lines.flatMap((line) => line.points);
  return present([
    points.some(({ result }) => isIncomplete(result) && result.corrected) &&
      "A dotted line is corrected for reports that are still to come.",
    points.some(({ result }) => isProvisional(result)) &&
      "A dotted line is provisional: late reports can still move it.",
    points.some(({ result }) => isSuspect(result)) && "A cross is a suspect result.",
    points.some(({ row }) => row?.isPartial) &&
      "A diamond is a value that only some versions of the metric could report.",
    lines
      .filter((line) => line.points.some(({ row }) => !row))
      .map(({ name, points: own }) => {
        const lacking = own.filter(({ row }) => !row).length;
        return `This page has no figure for ${name} in ${lacking} of ${own.length} periods.`;
      }),
  ]);
}

function definitionList({ definitions }, series) {
  const item = ({ period, text }, index) =>
    period > series[0].period &&
    element(
      "li.note",
      {},
      element("b", {}, `v${index + 2}`),
      ` from ${dayText(period)}: `,
      element("bdi", {}, visibleText(text)),
    );
  return definitions.length > 0 && element("ul.definitions", {}, definitions.map(item));
}
