// Shows whatever the address names. All scripts share one scope once they are in the page.
import { currentChoice } from "./address.js";
import { findingsOf, summaries } from "./data.js";
import { present } from "./dom.js";
import { metricView } from "./metric_view.js";
import { overview } from "./overview.js";
import { discardCharts, drawCharts } from "./plot.js";

const view = document.getElementById("view");
let shownId = null;
let drawnWidth = 0;

async function showAddress() {
  const address = location.hash;
  const choice = currentChoice();
  // With one metric there is nothing to survey.
  const only = summaries.length === 1 ? summaries[0] : null;
  const summary = only ?? summaries.find(({ id }) => id === choice.metric);
  view.ariaBusy = true;
  const content = summary ? metricView(summary, await findingsOf(summary), choice) : overview();
  if (address !== location.hash) return; // The reader moved on while the data was unpacked.

  const focusedId = document.activeElement.id;
  discardCharts(view);
  view.replaceChildren(...present(content));
  document.title = `${summary?.name ?? "Overview"} · Hushtally`;
  placeReader(summary?.id ?? "", focusedId);
  await redraw();
  view.ariaBusy = false;
}

/** Another metric is read from its top. Within one, the menu that was used keeps the focus. */
function placeReader(id, focusedId) {
  if (id === shownId) {
    document.getElementById(focusedId)?.focus();
  } else if (shownId !== null) {
    focusHeading();
    scrollTo(0, 0);
  }
  shownId = id;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.dataset.id === id ? "page" : null;
  }
  // On a phone the links are one line that scrolls sideways.
  const current = document.querySelector("nav [aria-current]");
  current?.parentElement.scrollTo(current.offsetLeft - innerWidth / 3, 0);
}

function focusHeading() {
  view.querySelector("h1").focus();
}

function redraw() {
  drawnWidth = view.clientWidth;
  return drawCharts(view);
}

addEventListener("hashchange", showAddress);
new ResizeObserver(() => view.clientWidth !== drawnWidth && redraw()).observe(view);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
document.getElementById("skip").addEventListener("click", focusHeading);
showAddress();
