// The searchable table. Only one page of it is ever in the document, so any length is quick.
import { currentChoice, recordChoice } from "./address.js";
import { keyRows } from "./data.js";
import { element, panel, scrollable } from "./dom.js";
import { countText, estimateText, intervalText, valueText } from "./format.js";

const PAGE_ROWS = 15;

/** `lines`, if given, are those of the trend, to which each row can be added. */
export function tablePanel(result, lines) {
  const choice = currentChoice();
  const body = element("tbody");
  const status = element("span", { role: "status" });
  const search = element("input", {
    type: "search",
    placeholder: "Search values",
    "aria-label": "Search values",
    value: choice.search ?? "",
    oninput: () => {
      find(search.value, 0);
      recordChoice({ search: search.value || undefined, page: undefined });
    },
  });
  const pageButton = (label, step) => {
    const onclick = () => {
      show(start + step);
      recordChoice({ page: start ? 1 + start / PAGE_ROWS : undefined });
    };
    return element("button", { type: "button", onclick }, label);
  };
  const [previous, next] = [pageButton("Previous", -PAGE_ROWS), pageButton("Next", PAGE_ROWS)];
  const rows = keyRows(result) === result.rows ? result.rows : [...keyRows(result), ...result.rows];
  let matches = rows;
  let start = 0;

  function find(query, first) {
    const wanted = searchKey(query.trim());
    matches = wanted ? rows.filter((row) => rowKey(row).includes(wanted)) : rows;
    show(first > 0 && first < matches.length ? first : 0);
  }

  function show(first) {
    if (first < 0 || (first > 0 && first >= matches.length)) return;
    start = first;
    const page = matches.slice(start, start + PAGE_ROWS);
    const end = start + page.length;
    body.replaceChildren(...page.map((row) => tableLine(row, lines)));
    status.textContent = page.length
      ? `${countText(start + 1)} to ${countText(end)} of ${countText(matches.length)}`
      : "No value matches";
    // A button that is really disabled would drop the keyboard's focus.
    previous.ariaDisabled = start === 0;
    next.ariaDisabled = end === matches.length;
  }

  find(search.value, (Number.parseInt(choice.page, 10) - 1) * PAGE_ROWS);
  const table = element("table.values", {}, tableHead(result, lines), body);
  return panel(
    "All values",
    excerptNote(result),
    element("div.toolbar", {}, search, element("div.pager", {}, status, previous, next)),
    scrollable("Values", table),
  );
}

function rowKey(row) {
  row.key ??= searchKey(valueText(row));
  return row.key;
}

function searchKey(text) {
  return text
    .normalize("NFD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();
}

function excerptNote({ rows, rowCount, isHistogram }) {
  const order =
    !isHistogram && rows.some((row) => row.isNoise)
      ? "Values within noise come last, in alphabetical order. "
      : "";
  if (rows.length === rowCount) return order;
  const kept = `${countText(rows.length)} leading values of ${countText(rowCount)}`;
  return `${order}Here the page holds the ${kept}. Results saved as CSV or Parquet have them all.`;
}

function tableHead({ isShare, isHistogram }, lines) {
  const quantity = isHistogram ? "Estimate" : isShare ? "Share" : "Mean";
  const titles = ["Value", quantity, "95% confidence interval", lines && "Trend"];
  const cells = titles.map((title) => title && element("th", { scope: "col" }, title));
  return element("thead", {}, element("tr", {}, cells));
}

function tableLine(row, lines) {
  const name = valueText(row);
  const flags = [
    row.isNoise && "within noise",
    row.ambiguous && "cannot be told from another candidate",
    row.cut_off && "cut off",
    row.isPartial && "not in every version",
  ];
  const tags = flags.map((flag) => flag && element("span.tag", {}, flag));
  return element(
    row.isNoise ? "tr.noise" : "tr",
    {},
    element("th", { scope: "row" }, element("bdi", {}, name), tags),
    element("td", {}, estimateText(row)),
    element("td", {}, intervalText(row)),
    lines && element("td", {}, lines.button(row)),
  );
}
