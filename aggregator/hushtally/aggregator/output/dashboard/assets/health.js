// The overview's account of what is wrong with the data, or that nothing is.
import { resultAddress } from "./address.js";
import { periodText } from "./calendar.js";
import { problemCount, summaries, withoutResults } from "./data.js";
import { element, foldedList, panel, present } from "./dom.js";
import { countText, groupText, visibleText } from "./format.js";
import { metricLink } from "./parts.js";
import { completeText, hasStopped, isIncomplete, isSuspect, stoppedText } from "./status.js";

const MOST_ITEMS = 6;

export function healthPanel() {
  const live = summaries.filter(({ retired }) => !retired);
  const current = live.filter((summary) => !hasStopped(summary));
  const items = present([
    problemCount &&
      healthItem(
        "alarm",
        "problems",
        `The run met ${countText(problemCount, "problem")}, listed above.`,
      ),
    current.map(suspectItem),
    live
      .filter(hasStopped)
      .map((each) =>
        healthItem("incomplete", "stopped", [metricLink(each), `: ${stoppedText(each)}`]),
      ),
    listItem("no results", withoutResults),
    listItem(
      "warnings",
      current.filter(({ headline }) => headline.warnings.length).map(metricLink),
    ),
    listItem(
      "incomplete",
      current.filter(({ headline }) => isIncomplete(headline)).map(withCompleteness),
    ),
  ]);
  if (!items.length && !summaries.length) return null;
  const passed = current.length > 0 && !current.some(({ recent }) => recent.some(isSuspect));
  return panel(
    "Data health",
    passed && "No recent result failed the checks for bad reports.",
    foldedList(
      "ul.health",
      items,
      MOST_ITEMS,
      (item) => item,
      (count) => `${count} more`,
    ),
  );
}

function withCompleteness(summary) {
  return [metricLink(summary), ` (${completeText(summary.headline).replace(" complete", "")})`];
}

function healthItem(tone, label, text) {
  return element("li", {}, element(`span.tag.${tone}`, {}, label), element("span", {}, text));
}

function listItem(label, names) {
  const separated = names.map((name, index) => [index > 0 && ", ", name]);
  return names.length > 0 && healthItem("incomplete", label, separated);
}

/** The newest suspect result, and the total's rather than a segment's. */
function suspectItem({ name, recent }) {
  const suspects = recent.filter(isSuspect);
  if (!suspects.length) return null;
  const newest = suspects.filter(({ period }) => period === suspects.at(-1).period);
  const result = newest.find(({ group }) => !group) ?? newest[0];
  const place = [name, periodText(result), result.group && groupText(result.group)];
  const link = element("a", { href: resultAddress(name, result) }, present(place).join(", "));
  return healthItem("alarm", "suspect", [link, `: ${visibleText(result.failedChecks.join(" "))}`]);
}
