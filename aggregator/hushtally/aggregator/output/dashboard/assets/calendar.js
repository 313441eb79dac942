// Periods as intervals of time, and as text.

export const DAY = 86_400_000;

export function startOf({ period }) {
  return Date.parse(period);
}

/** The first moment after the period. */
export function endOf({ span, period }) {
  const start = new Date(period);
  if (span === "month") return start.setUTCMonth(start.getUTCMonth() + 1);
  return start.getTime() + (span === "week" ? 7 : 1) * DAY;
}

export function isDated({ span }) {
  return span !== "all";
}

export function holdsDay(result, day) {
  const time = Date.parse(day);
  return !isDated(result) || (startOf(result) <= time && time < endOf(result));
}

export function daysIn(result) {
  return (endOf(result) - startOf(result)) / DAY;
}

export function dayText(day, parts = { day: "numeric", month: "short", year: "numeric" }) {
  return new Date(day).toLocaleDateString("en-GB", { ...parts, timeZone: "UTC" });
}

export function periodText({ span, period, periodRange }) {
  if (span === "day") return dayText(period);
  if (span === "week") return `Week of ${dayText(period)}`;
  if (span === "month") return dayText(period, { month: "long", year: "numeric" });
  return [...new Set(periodRange)].map((day) => dayText(day)).join(" to ") || "All reports";
}

/** For use inside a sentence. */
export function periodPhrase(result) {
  return periodText(result).replace("Week", "the week");
}
