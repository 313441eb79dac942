// The searchable table. Only one page of it is ever in the document, so any length is quick.
import { element, panel, scrollable } from "./dom.js";
import { countText, intervalText, valueText, verdictText } from "./format.js";

const PAGE_ROWS = 15;

/** `follow(row)`, if given, adds a row to the trend. */
export function tablePanel(finding, follow) {
  const body = element("tbody");
  const status = element("span", { role: "status" });
  const search = element("input", {
    type: "search",
    placeholder: "Search values",
    "aria-label": "Search values",
    oninput: () => find(search.value),
  });
  const turner = (label, step) =>
    element("button", { type: "button", onclick: () => show(start + step) }, label);
  const [previous, next] = [turner("Previous", -PAGE_ROWS), turner("Next", PAGE_ROWS)];
  let matches = finding.rows;
  let start = 0;

  function find(query) {
    const wanted = searchKey(query.trim());
    matches = finding.rows.filter((row) => (row.key ??= searchKey(valueText(row))).includes(wanted));
    show(0);
  }

  function show(first) {
    if (first < 0 || (first > 0 && first >= matches.length)) return;
    start = first;
    const page = matches.slice(start, start + PAGE_ROWS);
    const end = start + page.length;
    body.replaceChildren(...page.map((row) => tableLine(row, follow)));
    status.textContent = page.length
      ? `${countText(start + 1)} to ${countText(end)} of ${countText(matches.length)}`
      : "No value matches";
    // A button that is really disabled would drop the keyboard's focus.
    previous.ariaDisabled = start === 0;
    next.ariaDisabled = end === matches.length;
  }

  show(0);
  const table = element("table.values", {}, tableHead(finding, follow), body);
  return panel(
    "All values",
    excerptNote(finding),
    element("div.toolbar", {}, search, element("div.pager", {}, status, previous, next)),
    scrollable("Values", table),
  );
}

function searchKey(text) {
  return text.normalize("NFD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
}

function excerptNote({ rows, rowCount }) {
  if (rows.length === rowCount) return "";
  const kept = `${countText(rows.length)} leading values of ${countText(rowCount)}`;
  return `Here the page holds the ${kept}. Results saved as CSV or Parquet have them all.`;
}

function tableHead({ isShare }, follow) {
  const titles = ["Value", isShare ? "Share" : "Mean", "95% interval", follow && "Trend"];
  const cells = titles.map((title) => title && element("th", { scope: "col" }, title));
  return element("thead", {}, element("tr", {}, cells));
}

function tableLine(row, follow) {
  const name = valueText(row);
  const flags = [
    row.isNoise && "within noise",
    row.ambiguous && "cannot be told from another candidate",
    row.cut_off && "cut off",
  ];
  const tags = flags.map((flag) => flag && element("span.tag", {}, flag));
  const button = { type: "button", "aria-label": `Plot ${name}`, onclick: () => follow(row) };
  return element(
    row.isNoise ? "tr.noise" : "tr",
    {},
    element("th", { scope: "row" }, element("bdi", {}, name), tags),
    element("td", {}, verdictText(row)),
    element("td", {}, intervalText(row)),
    follow && element("td", {}, element("button.quiet", button, "Plot")),
  );
}
