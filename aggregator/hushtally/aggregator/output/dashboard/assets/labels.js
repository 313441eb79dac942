// Shortening values so that they can still be told apart.

const CHARACTERS_BEFORE_DIFFERENCE = 4;

/** In the middle, since a mark at the end means that the device cut the value off. */
function shortened(characters, length) {
  if (characters.length <= length) return characters.join("");
  const tail = Math.floor(length / 3);
  return [...characters.slice(0, length - tail - 1), "…", ...characters.slice(-tail)].join("");
}

/** The start and the end, and between them the part at `place`. */
function excerpted(characters, place, length) {
  if (characters.length <= length) return characters.join("");
  const edge = Math.floor(length / 5);
  const start = Math.max(place - CHARACTERS_BEFORE_DIFFERENCE, edge);
  const rest = shortened(characters.slice(start), length - edge - 1);
  return `${characters.slice(0, edge).join("")}${start > edge ? "…" : ""}${rest}`;
}

function firstDifference(texts) {
  const longest = texts.reduce((a, b) => (b.length > a.length ? b : a));
  return longest.findIndex((character, place) => texts.some((text) => text[place] !== character));
}

/** Each in at most `length` characters. Those that would read the same show where they differ. */
export function shortLabels(texts, length) {
  const spelled = texts.map((text) => [...text]);
  const labels = spelled.map((characters) => shortened(characters, length));
  const indicesOf = (label) => [...labels.keys()].filter((index) => labels[index] === label);
  for (const index of labels.keys()) {
    const alike = indicesOf(labels[index]);
    if (alike.length === 1) continue;
    const place = firstDifference(alike.map((other) => spelled[other]));
    for (const other of alike) labels[other] = excerpted(spelled[other], place, length);
  }
  // Values can differ in more places than a label has room for.
  return labels.map((label, index) => {
    const alike = indicesOf(label);
    return alike.length > 1 ? `${label} (${alike.indexOf(index) + 1})` : label;
  });
}
