// Which result of a metric the address names, and the menus that choose another.
import { changedAddress } from "./address.js";
import { dayText, endOf, holdsDay, isDated, startOf } from "./calendar.js";
import { element, menu } from "./dom.js";
import { capitalized, groupText, visibleText } from "./format.js";
import { periodTitle } from "./status.js";

/**
 * What `choice` leaves open is as in the headline, or newest. Its period may be any day within one,
 * so that the date outlasts a change of span. If no result fits, `missing` says what is lacking.
 */
export function selectResult(results, headline, choice) {
  const span = choice.span ?? headline.span;
  const group = choice.group ?? headline.group;
  const sameSpan = results.filter((each) => each.span === span);
  const series = sameSpan.filter((each) => each.group === group);
  const day = choice.period ?? series.at(-1)?.period;
  const groups = sameSpan
    .filter((each) => holdsDay(each, day))
    .sort((a, b) => Boolean(a.group) - Boolean(b.group) || b.reports - a.reports);
  const result = groups.find((each) => each.group === group);
  const date = Number.isNaN(Date.parse(day)) ? `“${visibleText(day ?? "")}”` : dayText(day);
  let missing = null;
  if (!sameSpan.length) missing = `by “${visibleText(span)}”`;
  else if (!series.length) missing = `for “${groupText(group)}”`;
  else if (!result) missing = `for ${groups.length ? `“${groupText(group)}” on ` : ""}${date}`;
  return { result, missing, day, series, groups };
}

/** `day` if `span` has it, or else the first of that span's periods within the one in view. */
function dayInSpan(results, { result, day }, span) {
  const series = results.filter((each) => each.span === span && each.group === result.group);
  if (series.some((each) => holdsDay(each, day))) return day;
  const within = (each) => startOf(result) <= startOf(each) && startOf(each) < endOf(result);
  return isDated(result) ? (series.find(within)?.period ?? day) : undefined;
}

export function selectionMenus(results, selection) {
  const { result, series, groups } = selection;
  const go = (changes) => location.assign(changedAddress(changes));
  const spans = [...new Set(results.map(({ span }) => span))];
  const spanOptions = spans.map((each) => [
    each,
    each === "all" ? "All periods" : capitalized(each),
  ]);
  const periodOptions = series.map((each) => [each.period, periodTitle(each)]).reverse();
  const groupOptions = groups.map((each) => [each.group, groupText(each.group)]);
  const chooseSpan = (span) => go({ span, period: dayInSpan(results, selection, span) });
  return element(
    "div.menus",
    {},
    menu("Span", spanOptions, result.span, chooseSpan),
    menu("Period", periodOptions, result.period, (period) => go({ period })),
    menu("Segment", groupOptions, result.group, (group) => go({ group })),
  );
}
