// Numbers and values as text. No number shows more digits than its interval supports.

export const Z_95 = 1.96;

const LOCALE = "en-US";
const MOST_DECIMALS = 12;
// Control characters, and those that reverse the text around them.
const INVISIBLE = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;
// A bucket's label is "< b", "[a, b)" or ">= a".
const BUCKET_EDGES = /^(?:\[|>= )?([^<,]*)(?:, |< )?([^)]*)/;
// With some slack, or 0.07 × 100, which is a hair above 7, would go up to 8.
const ROUNDINGS = {
  nearest: Math.round,
  down: (steps) => Math.floor(steps + 1e-7),
  up: (steps) => Math.ceil(steps - 1e-7),
};

export function countText(count, noun = "") {
  return `${count.toLocaleString(LOCALE)} ${noun}${noun && count !== 1 ? "s" : ""}`.trim();
}

/** To three digits at most, and fewer if the interval from `low` to `high` is wide. */
export function roughCountText(count, low = count, high = count) {
  const supported = Math.ceil(Math.log10(count / (high - low))) + 1;
  const maximumSignificantDigits = Math.min(Math.max(supported || 1, 1), 3);
  return Math.round(count).toLocaleString(LOCALE, { maximumSignificantDigits });
}

export function compactText(amount, maximumSignificantDigits) {
  const digits = { notation: "compact", maximumSignificantDigits };
  return amount.toLocaleString(LOCALE, digits).replace("-", "−");
}

/** Rounded at about the first digit of `margin`, the half-width of its interval. */
export function amountText(amount, margin, isShare, direction = "nearest") {
  if (!Number.isFinite(amount)) return amount === null ? "unknown" : amount < 0 ? "−∞" : "∞";
  const scale = isShare ? 100 : 1;
  const places = Math.ceil(-Math.log10((margin * scale) / 2));
  const text = roundedText(amount * scale, isShare ? Math.max(places, 0) : places, direction);
  return text.replace("-", "−") + (isShare ? "%" : "");
}

/** Negative `places` round to tens, hundreds and so on. */
function roundedText(amount, places, direction) {
  if (!Number.isFinite(places)) {
    return amount.toLocaleString(LOCALE, { maximumSignificantDigits: 4 });
  }
  const step = 10 ** -places;
  const decimals = Math.min(Math.max(places, 0), MOST_DECIMALS);
  const digits = { minimumFractionDigits: decimals, signDisplay: "negative" };
  return (ROUNDINGS[direction](amount / step) * step).toLocaleString(LOCALE, digits);
}

export function withUnit(text, unit) {
  return unit ? `${text} ${visibleText(unit)}` : text;
}

/** However wide its interval, a positive amount keeps two digits, and a share one. */
function rowAmount(row, amount, direction) {
  const coarsest = row.low > 0 ? (row.isShare ? 2 * row.low : amount / 5) : Infinity;
  return amountText(amount, Math.min(row.margin, coarsest), row.isShare, direction);
}

/** Rounded outward, so that it holds the whole interval. */
export function intervalText(row) {
  const ends = `${rowAmount(row, row.low, "down")} to ${rowAmount(row, row.high, "up")}`;
  return withUnit(ends, row.unit);
}

/** A share that has no interval, to one or two digits. */
export function roughShareText(share, direction) {
  return amountText(share, share / 3, true, direction);
}

export function percentText(fraction) {
  return `${Number((100 * fraction).toPrecision(fraction < 1 && fraction > 0.99 ? 3 : 2))}%`;
}

/** A share lost in noise could be anything up to the top of its interval, or to the floor. */
export function estimateText(row) {
  if (!row.isNoise) return withUnit(rowAmount(row, row.estimate), row.unit);
  const ceiling = Math.max(row.high, row.detectionFloor ?? 0);
  if (!row.isShare || ceiling >= 1 || ceiling <= 0) return "unknown";
  return `under ${roughShareText(ceiling, "up")}`;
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
  if (!upper) return `${withUnit(lower, row.edgeUnit)} or more`;
  return withUnit(lower ? `${lower} to ${upper}` : `below ${upper}`, row.edgeUnit);
}

export function capitalized(text) {
  return text[0].toUpperCase() + text.slice(1);
}

/** A device reports once a period, so over several periods it is counted several times. */
export function reportNoun(result) {
  return result.periodCount > 1 && result.sampleRate === 1 ? "device-period" : "report";
}

export function deviceNoun(result) {
  return result.periodCount > 1 ? "device-period" : "device";
}

export function groupText(group) {
  return group ? visibleText(group) : "All devices";
}
