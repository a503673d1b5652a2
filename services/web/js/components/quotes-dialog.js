/** The tips behind the highlight that the URL names, in a dialog over the report. */

import { getVenuePath } from "../catalog.js";
import { h } from "../dom.js";
import { formatCount, formatDate, joinDetails } from "../format.js";
import { createRegion } from "../region.js";
import { getParameter, updateParameters, watchParameters } from "../route.js";
import { openDialog } from "./actions.js";
import { getPeriod } from "./filters.js";
import { renderButton, renderNote, renderQuote } from "./layout.js";
import { createPager, getRowAttributes } from "./paging.js";

const pager = createPager("quotes", 20);

const renderTip = ({ text, phrase, polarity, time, rating }, index) =>
  h(
    "li.text",
    getRowAttributes(`quote ${index}`),
    renderQuote(text, { phrase, color: polarity }),
    h(
      "footer.muted.small",
      joinDetails(time && formatDate(time), rating !== null && `rated ${rating}`),
    ),
  );

function openQuotes(venue, highlight, title) {
  const controller = new AbortController();
  const region = createRegion(controller.signal, {
    parameters: [pager.name],
    load: () =>
      pager.fetchList(`${getVenuePath(venue)}/quotes`, { highlight, ...getPeriod() }, "quotes"),
    render: ({ quotes, total }) => [
      renderNote(formatCount(total, "distinct text")),
      h("ol.stack", quotes.map(renderTip)),
      pager.renderFooter(quotes.length, total),
    ],
  });
  const closeButton = renderButton("Close", () => dialog.close(), { class: "close" });
  const dialog = openDialog(title, closeButton, region);
  dialog.classList.add("wide");
  return { dialog, controller };
}

/** `getTitle(id)` returns the label of a highlight. Returns a function that opens the dialog. */
export function createQuotesDialog(signal, venue, getTitle) {
  let current = null;
  function synchronizeDialog() {
    const highlight = getParameter("highlight");
    const title = highlight && getTitle(highlight);
    if (signal.aborted || (title ? current?.highlight === highlight : !current)) return;
    current?.controller.abort();
    current?.dialog.close();
    current = title ? { highlight, ...openQuotes(venue, highlight, title) } : null;
    const onClose = () => updateParameters({ highlight: "", [pager.name]: "" });
    current?.dialog.addEventListener("close", onClose, { signal: current.controller.signal });
  }
  signal.addEventListener("abort", () => current?.controller.abort());
  watchParameters(signal, ["highlight"], synchronizeDialog);
  return synchronizeDialog;
}
