// The first screen: active devices, data health, what changed, and a card for each metric.
import { periodText } from "./calendar.js";
import { card } from "./card.js";
import { changeList } from "./changes.js";
import { summaries } from "./data.js";
import { element, panel, present } from "./dom.js";
import { countText, roughCountText } from "./format.js";
import { healthPanel } from "./health.js";
import { metricLink, tile } from "./parts.js";
import {
  expectedDevices,
  hasStopped,
  isIncomplete,
  isSuspect,
  statusTags,
  stoppedText,
} from "./status.js";

const CHANGES_A_METRIC = 3;
const ACTIVE_TITLES = { day: "Daily", week: "Weekly", month: "Monthly" };

export function overview() {
  const lead = summaries.length
    ? "Estimates from noisy reports. Lines are 95% confidence intervals, and grey is noise."
    : "There are no results yet. They appear here once reports have been decoded.";
  return [
    element("header", {}, element("h1", { tabindex: -1 }, "Overview"), element("p.lead", {}, lead)),
    element("dl.tiles", {}, Object.keys(ACTIVE_TITLES).map(activeTile)),
    healthPanel(),
    summaries.length > 0 && recentChanges(),
    element("div.cards", {}, summaries.map(card)),
  ];
}

/**
 * Every metric counts the same devices, though one may be sampled, new, or sent only on an event.
 * The highest lower bound picks one that is both precise and sent by all.
 */
function activeTile(span) {
  const own = summaries.filter(({ settled }) => settled?.span === span);
  const current = own.filter((summary) => !hasStopped(summary));
  const lowerBound = ({ settled }) => expectedDevices(settled)[1];
  const [source] = (current.length ? current : own).toSorted(
    (a, b) => lowerBound(b) - lowerBound(a),
  );
  if (!source) return null;
  const { settled } = source;
  const [estimate, low, high] = settled.devices;
  const isExact = low === high && !isIncomplete(settled);
  const figure = isExact
    ? countText(estimate)
    : `about ${roughCountText(...expectedDevices(settled))}`;
  const basis = isIncomplete(settled)
    ? `Projected from ${roughCountText(estimate)} so far`
    : !isExact && `95% confidence interval: ${countText(low)} to ${countText(high)}`;
  return tile(`${ACTIVE_TITLES[span]} active devices`, figure, [
    basis && element("div", {}, basis),
    [`${periodText(settled)}, from `, metricLink(source), " ", statusTags(settled)],
  ]);
}

function recentChanges() {
  const live = summaries.filter(({ retired }) => !retired);
  const current = live.filter((summary) => !hasStopped(summary));
  const hasChanges = ({ recent }) => recent.some(({ changeCount }) => changeCount);
  const changed = current.filter(hasChanges);
  const unchanged = current.filter((each) => !hasChanges(each));
  const compared = unchanged.filter(
    ({ headline, recent }) =>
      !isSuspect(headline) && !headline.fewReports && recent.some((result) => result.compared),
  );
  const others = unchanged.filter((each) => !compared.includes(each));
  const names = (some) => some.map(({ name }) => name).join(", ");
  const scope = changed.length ? countText(compared.length, "other metric") : names(compared);
  const notes = present([
    compared.length &&
      `No significant change in ${others.length || changed.length ? scope : "any metric"}.`,
    others.length && `Not enough history or reliable reports to tell: ${names(others)}.`,
    !current.length && "No metric has recent results.",
  ]);
  const blocks = [...changed, ...live.filter(hasStopped).filter(hasChanges)].map(changeBlock);
  return panel(
    "What changed",
    "From one period to the next, by more than noise explains. Each metric is tested alone, " +
      "so among many, a small change can be a false alarm.",
    blocks.length > 0 && element("div.changed", {}, blocks),
    notes.length > 0 && element("p", {}, notes.join(" ")),
  );
}

/** The last changes of a metric that has stopped are old, so they stay folded. */
function changeBlock(summary) {
  const { recent } = summary;
  const stopped = hasStopped(summary);
  const newest = recent.findLast(({ changeCount }) => changeCount);
  const note = element("span.note", {}, ` ${stopped ? stoppedText(summary) : periodText(newest)}`);
  const inView = { period: stopped ? "" : newest.period, group: "" };
  return element(
    "div",
    {},
    element("h3", {}, metricLink(summary), note),
    changeList(summary, recent, inView, stopped ? 0 : CHANGES_A_METRIC),
  );
}
