/** The progress of imported events: through the queue, then through annotation. */

import { h, setChildren } from "../dom.js";
import { formatNumber } from "../format.js";
import { buildLink } from "../route.js";
import { watchStatus } from "../status.js";

const STAGES = { lag: "Learning", annotation_lag: "Annotating" };

/** Returns the element, and `start(eventCount)`, to call once that many events are queued. */
export function createImportProgress(signal) {
  const stages = h("div.stack.tight");
  const links = h(
    "p.actions",
    h("a", { href: buildLink("venues") }, "Open a venue's report"),
    h("a", { href: buildLink("inbox") }, "Open the inbox"),
    h("a", { href: buildLink("overview") }, "Open the overview"),
  );
  const element = h(
    "section.card.stack",
    { hidden: true, "aria-label": "Progress" },
    h("h2", "Progress"),
    stages,
    links,
  );
  let totals = { lag: 0, annotation_lag: 0 };
  // The next status may have been requested before the events were queued.
  let staleStatusCount = 0;

  function showProgress(status) {
    const renderStage = ([field, label]) => {
      const remaining = status[field];
      const max = (totals[field] = Math.max(totals[field], remaining)) || 1;
      const isWaiting = remaining === null || (remaining === 0 && status.lag !== 0);
      const text = isWaiting ? "waiting" : remaining ? `${formatNumber(remaining)} to go` : "done";
      return h(
        "label.field",
        `${label}: ${text}`,
        h("progress", { max, value: isWaiting ? 0 : max - remaining }),
      );
    };
    if (status.lag || status.annotation_lag) element.hidden = false;
    const note = h(
      "p.muted.small",
      "Reports can be read now. They become more accurate as annotation proceeds.",
    );
    setChildren(stages, Object.entries(STAGES).map(renderStage), status.annotation_lag > 0 && note);
  }

  function start(eventCount) {
    totals = { lag: 0, annotation_lag: 0 };
    staleStatusCount = 1;
    element.hidden = false;
    showProgress({ lag: eventCount, annotation_lag: 0 });
  }

  watchStatus(signal, (status) => staleStatusCount-- > 0 || showProgress(status));
  return { element, start };
}
