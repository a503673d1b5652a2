/** A part of a view that follows the URL and the model, and recovers from errors by itself. */

import { renderButton, renderNotice } from "./components/layout.js";
import { findByKey, h, setChildren } from "./dom.js";
import { watchParameters } from "./route.js";
import { getLatestStatus, watchStatus } from "./status.js";

/** A refresh waits this long after pointer movement, so that nothing moves under a click. */
const POINTER_IDLE_MS = 1000;
/** The pause between two refreshes, as a multiple of the time that the last one took. */
const REFRESH_BACKOFF = 4;
const pendingLoads = new Set();

/** An invalid parameter. Loading again cannot help, so the region does not retry. */
export class InputError extends Error {}

export const waitForRegions = () => Promise.allSettled(pendingLoads);

const getRevision = (status) =>
  status && `${status.model_version} ${status.published_at} ${status.stale_seconds === null}`;

const serializeContent = (data) =>
  JSON.stringify(data, (key, value) =>
    /^(model_version|stale_seconds)$/.test(key) ? undefined : value,
  );

const renderSkeleton = () =>
  h(
    "div.card.skeleton",
    { role: "status", "aria-label": "Loading" },
    Array.from({ length: 6 }, () => h("span")),
  );

function renderError(error, retry) {
  if (error instanceof InputError) return renderNotice("Check the filters", error.message);
  return h(
    "div.notice.failed",
    { role: "alert" },
    h("h2", "This could not be loaded"),
    h("p", error.message, " It loads again as soon as it can."),
    renderButton("Try again", retry),
  );
}

/** Keeps open <details> and the focus. If the focused row is gone, its successor gets the focus. */
function replaceContent(element, content) {
  const getRows = () => [...element.querySelectorAll("[data-row]")];
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  const rowIndex = getRows().indexOf(focused?.closest("[data-row]"));
  const openKeys = [...element.querySelectorAll("details[open]")].map(({ dataset }) => dataset.key);
  setChildren(element, content);
  for (const key of openKeys) findByKey(element, key)?.toggleAttribute("open", true);
  if (!focused) return;
  const rows = getRows();
  const sameElement = focused.dataset.key && findByKey(element, focused.dataset.key);
  const nextRow = rows[Math.min(Number(focused.dataset.nextRow ?? rowIndex), rows.length - 1)];
  (sameElement || nextRow || element).focus({ preventScroll: true });
}

/**
 * Returns an element that shows `render(await load())`, until `signal` aborts.
 * It loads again when one of the URL's `parameters` changes, when a model is published, and after
 * an error. Of overlapping loads, the last one wins.
 */
export function createRegion(signal, { parameters = [], load, render }) {
  const element = h("div.stack.region", { tabindex: -1 }, renderSkeleton());
  let latestLoad = null;
  let loadedRevision = null;
  let renderedContent = null;
  let hasFailed = false;
  let nextRefreshTime = 0;

  function showResult({ data, error }, isRefresh) {
    hasFailed = Boolean(error) && !(error instanceof InputError);
    // After a failed refresh the content stays; the page's banner reports the outage.
    if (hasFailed && isRefresh) return;
    const content = error ? `error ${error.message}` : serializeContent(data);
    if (isRefresh && content === renderedContent) return;
    renderedContent = content;
    replaceContent(element, error ? renderError(error, () => loadContent()) : render(data));
  }

  async function loadContent(isRefresh = false) {
    const startTime = performance.now();
    loadedRevision = getRevision(getLatestStatus());
    if (!isRefresh) element.ariaBusy = "true";
    const promise = (async () => ({ data: await load() }))().catch((error) => ({ error }));
    pendingLoads.add((latestLoad = promise));
    const result = await promise;
    pendingLoads.delete(promise);
    if (promise !== latestLoad || signal.aborted) return;
    latestLoad = null;
    const delay = REFRESH_BACKOFF * (performance.now() - startTime);
    if (!result.error) nextRefreshTime = Math.max(nextRefreshTime, performance.now() + delay);
    showResult(result, isRefresh);
    element.ariaBusy = "false";
  }

  function refreshIfOutdated(status) {
    const selection = getSelection();
    const isSelecting = !selection.isCollapsed && element.contains(selection.anchorNode);
    if (latestLoad || isSelecting || performance.now() < nextRefreshTime) return;
    if (hasFailed || getRevision(status) !== loadedRevision) loadContent(true);
  }

  element.addEventListener("pointermove", ({ movementX, movementY }) => {
    if (movementX || movementY) nextRefreshTime = performance.now() + POINTER_IDLE_MS;
  });
  watchParameters(signal, parameters, () => loadContent());
  watchStatus(signal, refreshIfOutdated);
  return element;
}
