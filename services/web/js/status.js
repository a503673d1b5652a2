/** Polls /v1/status while the page is visible, for the header and for subscribed views. */

import { getJson } from "./api.js";
import { setText } from "./dom.js";
import { formatCount, formatDuration, formatNumber } from "./format.js";

const POLL_INTERVAL_MS = 1000;
const indicator = document.getElementById("status");
const outageBanner = document.getElementById("outage");
const listeners = new Set();
let latestStatus = null;

export const getLatestStatus = () => latestStatus;

/** Calls `listener` with the latest status and with each later one, until `signal` aborts. */
export function watchStatus(signal, listener) {
  listeners.add(listener);
  signal.addEventListener("abort", () => listeners.delete(listener));
  if (latestStatus) listener(latestStatus);
}

/** Returns the indicator's state, its label, and the banner's text if there is an outage. */
function describeStatus(status) {
  if (status.stale_seconds !== null) {
    const age = formatDuration(status.stale_seconds);
    return [
      "down",
      "Out of date",
      `The model's store is unavailable. Answers are ${age} old or more.`,
    ];
  }
  if (status.lag === null) {
    return ["down", "Queue down", "The queue is unavailable. You can read, but not send or edit."];
  }
  if (status.workers === 0) return ["busy", "Waiting for a worker"];
  if (status.lag > 0) return ["busy", `Learning, ${formatNumber(status.lag)} to go`];
  if (status.annotation_lag > 0) {
    return ["busy", `Annotating, ${formatNumber(status.annotation_lag)} to go`];
  }
  if (!status.settled) return ["busy", "Refining"];
  return ["settled", `Up to date, ${formatCount(status.retained_tips, "tip")}`];
}

function showStatus(state, label, warning = "") {
  indicator.dataset.state = state;
  setText(indicator, label);
  outageBanner.hidden = !warning;
  setText(outageBanner, warning);
}

async function refreshStatus() {
  try {
    latestStatus = { ...(await getJson("status", {}, { isBackground: true })), time: Date.now() };
  } catch (error) {
    if (error.status === 401) showStatus("", "Needs a token");
    else showStatus("down", "Offline", error.message);
    return;
  }
  showStatus(...describeStatus(latestStatus));
  for (const listener of [...listeners]) listener(latestStatus);
}

export async function pollStatus() {
  try {
    if (!document.hidden) await refreshStatus();
  } finally {
    setTimeout(pollStatus, POLL_INTERVAL_MS);
  }
}
