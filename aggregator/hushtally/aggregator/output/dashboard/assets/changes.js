// Significant changes since the period before, in words.
import { resultAddress } from "./address.js";
import { periodText } from "./calendar.js";
import { describedRow } from "./data.js";
import { element, foldedList } from "./dom.js";
import { amountText, countText, groupText, valueText, withUnit, Z_95 } from "./format.js";

// What a rise and a fall mean, by unit. Only times under a second are sure to be delays.
const DIRECTION_WORDS = [
  [/^(ms|[µμu]s|ns|(milli|micro|nano)sec(ond)?s?)$/i, "slower", "faster"],
  [/^(s|secs?|seconds?|mins?|minutes?|h|hours?|days?)$/i, "longer", "shorter"],
  [/^/, "higher", "lower"],
];

function changeText({ change, stdError, before }, { isShare, unit }) {
  const margin = Z_95 * stdError;
  const size = amountText(Math.abs(change), Math.min(margin, Math.abs(change) / 5), isShare);
  const amount = `${size} ± ${amountText(margin, margin / 2, isShare, "up")}`.replaceAll("%", "");
  const direction = change > 0 ? "up" : "down";
  const absolute = `${direction} ${withUnit(amount, isShare ? "points" : unit)}`;
  if (isShare || !(before > 0)) return absolute;
  const word = DIRECTION_WORDS.find(([units]) => units.test(unit))[change > 0 ? 1 : 2];
  const relative = amountText(Math.abs(change) / before, margin / before, true);
  return `${relative} ${word}: ${absolute}`;
}

/** Each with its redundancy: 0 if it says something of its own, and more if it restates another. */
function periodChanges(results) {
  const all = results.flatMap((result) => result.changes.map((change) => ({ result, change })));
  const keyOf = ({ change }) => `${Math.sign(change.change)} ${change.value}`;
  const alike = Map.groupBy(all, keyOf);
  const hasQuantile = all.some(({ change }) => change.quantity === "quantile");
  const hasTrue = all.some(({ change }) => change.value === "true");
  const isImplied = ({ quantity, value }) =>
    (hasQuantile && quantity === "bucket") || (hasTrue && value === "false");
  // A segment that moved alone, or by much more than the total did, says something of its own.
  const movedAsAll = (each) => {
    const others = alike.get(keyOf(each)).filter((other) => other !== each);
    const total = others.find(({ result }) => !result.group);
    const { change, stdError } = each.change;
    return total && others.length > 1 && Math.abs(change - total.change.change) < Z_95 * stdError;
  };
  return all.map((each) => ({
    ...each,
    redundancy: (movedAsAll(each) ? 1 : 0) + (isImplied(each.change) ? 2 : 0),
  }));
}

/** The changes of some results: the least redundant first, then the newest and the clearest. */
function rankedChanges(results) {
  const zScore = ({ change }) => Math.abs(change.change) / change.stdError;
  return [...new Set(results.map(({ period }) => period))]
    .sort()
    .reverse()
    .map((period) => periodChanges(results.filter((result) => result.period === period)))
    .flatMap((changes) => changes.sort((a, b) => zScore(b) - zScore(a)))
    .sort((a, b) => a.redundancy - b.redundancy);
}

/** A link to the result, unless it is the one that the reader has in view. */
function placeLink(summary, result, inView) {
  const place = [
    result.group !== inView.group && groupText(result.group),
    result.period !== inView.period && periodText(result),
  ];
  const text = place.filter(Boolean).join(", ");
  return text && element("a.note", { href: resultAddress(summary.name, result) }, text);
}

function changeItem(summary, { result, change }, inView) {
  const row = describedRow(change.value, change.quantity, summary.unit);
  row.isOneMean = change.quantity === "mean" && summary.headline.rowCount === 1;
  return element(
    "li",
    {},
    element("span.arrow", { "aria-hidden": "true" }, change.change > 0 ? "▲" : "▼"),
    element("bdi", {}, valueText(row)),
    element("span.amount", {}, changeText(change, row)),
    placeLink(summary, result, inView),
  );
}

/** The overview holds only the clearest changes of each result. */
function remainderItem(summary, result) {
  const count = countText(result.changeCount - result.changes.length, "more change");
  const text = `${count}: ${groupText(result.group)}, ${periodText(result)}`;
  return element("li", {}, element("a", { href: resultAddress(summary.name, result) }, text));
}

/** At most `most` changes in `results`, and the rest behind a line that opens. */
export function changeList(summary, results, inView, most) {
  const ranked = rankedChanges(results);
  const leading = ranked.filter((each) => each.redundancy === ranked[0].redundancy);
  const shown = Math.min(most, leading.length);
  const cut = results.filter(({ changes, changeCount }) => changes.length < changeCount);
  const count = results.reduce((sum, { changeCount }) => sum + changeCount, 0);
  return foldedList(
    "ul.changes",
    [...ranked, ...cut.map((result) => ({ result }))],
    shown,
    (each) =>
      each.change ? changeItem(summary, each, inView) : remainderItem(summary, each.result),
    () => countText(count - shown, shown ? "more change" : "earlier change"),
  );
}
