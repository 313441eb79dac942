// The address says what is shown, so that links, reloading and the Back button work.

/** The metric, span, period and group that the address names, if it does. */
export function currentChoice() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

export function addressOf(choice) {
  return `#${new URLSearchParams(choice)}`;
}
