// The address holds the whole view, so that links, reloading and the Back button work.

/** Its keys are metric, span, period, group, search, page, and those of lines.js. */
export function currentChoice() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** Keys whose value is undefined are left out. */
export function addressOf(choice) {
  const given = Object.entries(choice).filter(([, value]) => value !== undefined);
  return `#${new URLSearchParams(given)}`;
}

export function resultAddress(metric, { span, period, group }) {
  return addressOf({ metric, span, period: period || undefined, group });
}

export function changedAddress(changes) {
  return addressOf({ ...currentChoice(), ...changes });
}

/** Records a change that is already on the screen. With `isStep`, the Back button undoes it. */
export function recordChoice(changes, isStep = false) {
  history[isStep ? "pushState" : "replaceState"](null, "", changedAddress(changes));
}
