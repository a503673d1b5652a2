/** Shows the screen that the URL names, and restores the position on returning to one. */

import { findByKey, setChildren } from "./dom.js";
import { waitForRegions } from "./region.js";
import { buildRelativeLink, getParameter, getView } from "./route.js";
import { handleShortcut } from "./shortcuts.js";
import { pollStatus } from "./status.js";
import { renderComparison } from "./views/comparison.js";
import { renderImport } from "./views/import.js";
import { renderInbox } from "./views/inbox.js";
import { renderLive } from "./views/live.js";
import { renderLookup } from "./views/lookup.js";
import { renderOverview } from "./views/overview.js";
import { renderReport } from "./views/report.js";
import { renderTheme } from "./views/theme.js";
import { renderTopics } from "./views/topics.js";
import { renderVenues } from "./views/venues.js";

/**
 * The first screen whose `view` matches, and whose `parameter` is set, is shown.
 * With `hasId`, each value of the parameter is a screen of its own.
 * `render` takes a signal that aborts when the screen is left.
 */
const SCREENS = [
  { view: "overview", render: renderOverview },
  { view: "venues", parameter: "compare", render: renderComparison },
  { view: "venues", parameter: "venue", hasId: true, render: renderReport },
  { view: "venues", render: renderVenues },
  { view: "inbox", parameter: "theme", hasId: true, render: renderTheme },
  { view: "inbox", render: renderInbox },
  { view: "lookup", render: renderLookup },
  { view: "topics", render: renderTopics },
  { view: "import", render: renderImport },
  { view: "live", render: renderLive },
];
const main = document.getElementById("view");
let current = { key: "", link: "", controller: new AbortController() };

function savePosition() {
  const position = { top: scrollY, focusKey: document.activeElement?.dataset.key };
  sessionStorage.setItem(current.link, JSON.stringify(position));
}

async function restorePosition({ link, controller }) {
  const { top, focusKey } = JSON.parse(sessionStorage.getItem(link)) ?? {};
  await waitForRegions();
  if (top === undefined || controller.signal.aborted || scrollY > 0) return;
  if (focusKey && document.activeElement === main) findByKey(main, focusKey)?.focus();
  scrollTo({ top });
}

function showScreen() {
  const isMatch = ({ view, parameter }) =>
    view === getView() && (!parameter || getParameter(parameter));
  const { view, parameter, hasId, render } = SCREENS.find(isMatch) ?? SCREENS[0];
  const key = `${render.name} ${hasId ? getParameter(parameter) : ""}`;
  if (key === current.key) {
    current.link = buildRelativeLink();
    return;
  }
  const isNavigation = current.key !== "";
  if (isNavigation) savePosition();
  current.controller.abort();
  current = { key, link: buildRelativeLink(), controller: new AbortController() };
  for (const tab of document.querySelectorAll(".site-header nav a")) {
    tab.ariaCurrent = tab.hash === `#/${view}` ? "page" : null;
    if (tab.ariaCurrent) document.title = `${tab.textContent} · tipcast`;
  }
  setChildren(main, render(current.controller.signal));
  if (isNavigation) main.focus({ preventScroll: true });
  scrollTo(0, 0);
  restorePosition(current);
}

history.scrollRestoration = "manual";
addEventListener("hashchange", showScreen);
addEventListener("pagehide", savePosition);
addEventListener("keydown", handleShortcut);
document.getElementById("skip").addEventListener("click", () => main.focus());
showScreen();
pollStatus();
