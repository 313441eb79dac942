// Which finding of a metric is shown, and the menus that choose another.
import { addressOf } from "./address.js";
import { element, menu } from "./dom.js";
import { capitalized, groupText, periodText } from "./format.js";

/** The finding nearest to `choice`. What that leaves open is as in the headline, or newest. */
export function selectFinding(findings, headline, choice) {
  const wishes = [
    ["span", choice.span ?? headline.span],
    ["group", choice.group ?? headline.group],
    ["period", choice.period],
  ];
  let left = findings;
  for (const [key, wanted] of wishes) {
    const matching = left.filter((finding) => finding[key] === wanted);
    if (matching.length) left = matching;
  }
  const finding = left.at(-1);
  const sameSpan = findings.filter(({ span }) => span === finding.span);
  return {
    finding,
    series: sameSpan.filter(({ group }) => group === finding.group),
    groups: sameSpan
      .filter(({ period }) => period === finding.period)
      .sort((a, b) => Boolean(a.group) - Boolean(b.group) || b.reports - a.reports),
    spans: [...new Set(findings.map(({ span }) => span))],
  };
}

export function selectionMenus(metric, { finding, series, groups, spans }) {
  const { span, period, group } = finding;
  const go = (choice) => location.assign(addressOf({ metric, span, group, ...choice }));
  const spanOptions = spans.map((each) => [each, each === "all" ? "All periods" : capitalized(each)]);
  const periodOptions = series.map((each) => [each.period, periodText(each)]).reverse();
  const groupOptions = groups.map((each) => [each.group, groupText(each.group)]);
  return element(
    "div.menus",
    {},
    menu("Span", spanOptions, span, (chosen) => go({ span: chosen })),
    menu("Period", periodOptions, period, (chosen) => go({ period: chosen })),
    menu("Segment", groupOptions, group, (chosen) => go({ period, group: chosen })),
  );
}
