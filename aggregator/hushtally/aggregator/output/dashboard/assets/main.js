// Shows whatever the address names. All scripts share one scope once they are in the page.
import { currentChoice } from "./address.js";
import { isDated } from "./calendar.js";
import { resultsOf, summaries } from "./data.js";
import { element, present } from "./dom.js";
import { visibleText } from "./format.js";
import { metricView } from "./metric_view.js";
import { overview } from "./overview.js";
import { discardCharts, drawCharts } from "./plot.js";

const view = document.getElementById("view");
let shownId = null;
let drawnWidth = 0;

async function showAddress() {
  const address = location.hash;
  const choice = currentChoice();
  // Older pages added "@" and a version to the name.
  const name = choice.metric?.split("@")[0];
  const summary = name ? summaries.find((each) => each.name === name) : onlyResult();
  view.ariaBusy = true;
  const results = summary && (await resultsOf(summary));
  if (address !== location.hash) return; // The reader moved on while the data was unpacked.

  const content = summary ? metricView(summary, results) : [missingNotice(name), overview()];
  const focusedId = document.activeElement.id;
  discardCharts(view);
  view.replaceChildren(...present(content));
  document.title = `${summary?.name ?? "Overview"} · Hushtally`;
  placeReader(summary?.name ?? "", focusedId);
  await redraw();
  view.ariaBusy = false;
}

/** A page from `decode` has no periods, and so no use for an overview. */
function onlyResult() {
  return summaries.length === 1 && !isDated(summaries[0].headline) ? summaries[0] : null;
}

function missingNotice(name) {
  const text = name && `This page has no results for the metric “${visibleText(name)}”.`;
  return text && element("p.notice", { role: "alert" }, text);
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
