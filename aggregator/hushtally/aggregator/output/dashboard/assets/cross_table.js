// A joint metric's shares, with one part down the side and the other along the top.
import { element, panel, scrollable } from "./dom.js";
import { estimateText, intervalText, visibleText } from "./format.js";

const MOST_HEADINGS = 10;
const DEEPEST_TINT_PERCENT = 55;

export function crossPanel(rows) {
  // Rows come largest first, so the values that lead are those with the largest cells.
  const clear = rows.filter((row) => !row.isNoise);
  const [firsts, seconds] = ["first", "second"].map((part) =>
    [...new Set(clear.map((row) => row[part]))].slice(0, MOST_HEADINGS),
  );
  const isWhole = firsts.length * seconds.length >= rows.length;
  const scope = isWhole ? "" : " Only the leading rows and columns: the table below has the rest.";
  const note = `Shares, with 95% confidence intervals. Cells without colour are noise.${scope}`;
  const section = panel("Cross-table", note, crossTable(rows, firsts, seconds));
  section.classList.add("wide");
  return section;
}

function crossTable(rows, firsts, seconds) {
  const heading = (scope, text) => element("th", { scope }, element("bdi", {}, visibleText(text)));
  const line = (first) => {
    const own = rows.filter((row) => row.first === first);
    const cells = seconds.map((second) => own.find((row) => row.second === second));
    const tinted = cells.map((row) => crossCell(row, rows[0].estimate));
    return element("tr", {}, heading("row", first), tinted);
  };
  const top = element(
    "tr",
    {},
    element("td"),
    seconds.map((second) => heading("col", second)),
  );
  return scrollable(
    "Pairs",
    element("table.cross", {}, element("thead", {}, top), element("tbody", {}, firsts.map(line))),
  );
}

function crossCell(row, largest) {
  if (!row) return element("td");
  if (row.isNoise) return element("td.noise", {}, estimateText(row));
  const tint = DEEPEST_TINT_PERCENT * Math.sqrt(row.estimate / largest);
  const style = `background: color-mix(in srgb, var(--bar) ${tint}%, transparent)`;
  return element("td", { style }, estimateText(row), element("small", {}, intervalText(row)));
}
