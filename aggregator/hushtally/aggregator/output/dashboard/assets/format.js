// Numbers, dates and values as text. No number shows more digits than its interval supports.

export const Z_95 = 1.96;

const LOCALE = "en-US";
const MOST_DECIMALS = 12;
// Control characters, and those that reverse the text around them.
const INVISIBLE = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;
// A bucket's label is "< b", "[a, b)" or ">= a".
const BUCKET_EDGES = /^(?:\[|>= )?([^<,]*)(?:, |< )?([^)]*)/;

export function countText(count, noun = "") {
  return `${count.toLocaleString(LOCALE)} ${noun}${noun && count !== 1 ? "s" : ""}`.trim();
}

export function roughCountText(count) {
  return count.toLocaleString(LOCALE, { maximumSignificantDigits: 3 });
}

export function compactText(amount, maximumSignificantDigits) {
  const digits = { notation: "compact", maximumSignificantDigits };
  return amount.toLocaleString(LOCALE, digits).replace("-", "−");
}

/** Rounded at about the first digit of `margin`, the half-width of its interval. */
export function amountText(amount, margin, isShare, round = Math.round) {
  if (!Number.isFinite(amount)) return amount === null ? "unknown" : amount < 0 ? "−∞" : "∞";
  const scale = isShare ? 100 : 1;
  const places = Math.ceil(-Math.log10((margin * scale) / 2));
  const text = roundedText(amount * scale, isShare ? Math.max(places, 0) : places, round);
  return text.replace("-", "−") + (isShare ? "%" : "");
}

/** Negative `places` round to tens, hundreds and so on. */
function roundedText(amount, places, round) {
  if (!Number.isFinite(places)) {
    return amount.toLocaleString(LOCALE, { maximumSignificantDigits: 4 });
  }
  const unit = 10 ** -places;
  const decimals = Math.min(Math.max(places, 0), MOST_DECIMALS);
  const digits = { minimumFractionDigits: decimals, signDisplay: "negative" };
  return (round(amount / unit) * unit).toLocaleString(LOCALE, digits);
}

function rowAmount(row, amount) {
  return amountText(amount, row.margin, row.isShare);
}

export function intervalText(row) {
  return `${rowAmount(row, row.low)} to ${rowAmount(row, row.high)}`;
}

/** A share that has no interval, to one or two digits. */
export function roughShareText(share, round = Math.round) {
  return amountText(share, share / 3, true, round);
}

/** A share lost in noise could be anything up to the top of its interval, or to the floor. */
export function verdictText(row) {
  if (!row.isNoise) return rowAmount(row, row.estimate);
  const ceiling = Math.max(row.high, row.detectionFloor ?? 0);
  if (!row.isShare || ceiling >= 1) return "unknown";
  // Or 0.07 × 100, which is a hair above 7, would become 8.
  return `under ${roughShareText(ceiling, (units) => Math.ceil(units - 1e-9))}`;
}

export function changeText({ change, stdError }, isShare) {
  const margin = Z_95 * stdError;
  const [size, error] = [Math.abs(change), margin].map((amount) =>
    amountText(amount, margin, isShare).replace("%", ""),
  );
  return `${change > 0 ? "up" : "down"} ${size} ± ${error}${isShare ? " points" : ""}`;
}

export function visibleText(text) {
  const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text === "" ? "(empty text)" : text.replace(INVISIBLE, escaped);
}

/** The lower and the upper one. The open end of the first or last bucket is "". */
export function bucketEdges(row) {
  return BUCKET_EDGES.exec(row.value.replace(/(?<!e)-/g, "−")).slice(1);
}

export function valueText(row) {
  // A number's one row bears the metric's own name.
  if (row.isOneMean) return "mean";
  if (!row.isBucket) return visibleText(row.value);
  const [lower, upper] = bucketEdges(row);
  if (lower && upper) return `${lower} to ${upper}`;
  return lower ? `${lower} or more` : `below ${upper}`;
}

/** In the middle, since a mark at the end means that the device cut the value off. */
export function shortened(text, length) {
  const characters = [...text];
  if (characters.length <= length) return text;
  const tail = Math.floor(length / 3);
  return [...characters.slice(0, length - tail - 1), "…", ...characters.slice(-tail)].join("");
}

export function capitalized(text) {
  return text[0].toUpperCase() + text.slice(1);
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

/** A device reports once a period, so over several periods it is counted several times. */
export function reportNoun(finding) {
  return finding.periodCount > 1 && finding.sampleRate === 1 ? "device-period" : "report";
}

export function deviceNoun(finding) {
  return finding.periodCount > 1 ? "device-period" : "device";
}

export function groupText(group) {
  return group ? visibleText(group) : "All devices";
}
