/** A venue's report. */

import { downloadCsv, getJson, getOptionalJson } from "../api.js";
import { getVenueLocation, getVenueName, getVenuePath } from "../catalog.js";
import { createHandler } from "../components/actions.js";
import {
  describePeriod,
  getPeriod,
  getPeriodParameters,
  renderPeriodFields,
} from "../components/filters.js";
import { renderButton, renderNotice } from "../components/layout.js";
import { createQuotesDialog } from "../components/quotes-dialog.js";
import {
  renderCategories,
  renderHighlights,
  renderSentiment,
} from "../components/report-sections.js";
import { h } from "../dom.js";
import {
  capitalize,
  formatAuthors,
  formatCategory,
  formatCount,
  joinDetails,
  normalizeName,
} from "../format.js";
import { createRegion } from "../region.js";
import { buildLink, buildRelativeLink, getParameter } from "../route.js";

/** With this many highlights in each list, the report prints on one page. */
const HIGHLIGHT_COUNT = 5;
const MAX_HIGHLIGHT_COUNT = 200;
const COMPARED_BRANCH_COUNT = 3;

const getHighlightLimit = () => (getParameter("all") ? MAX_HIGHLIGHT_COUNT : HIGHLIGHT_COUNT);

/** Branches are the other venues with the same name and with tips, those with the most first. */
async function fetchBranches({ venue, name }) {
  const { venues } = name
    ? await getJson("venues", { q: name.slice(0, 256), limit: 200 })
    : { venues: [] };
  const isBranch = (other) =>
    other.venue !== venue &&
    other.tip_count > 0 &&
    normalizeName(other.name ?? "") === normalizeName(name);
  return venues.filter(isBranch).map((other) => other.venue);
}

async function fetchReport(venue) {
  const report = await getOptionalJson(`${getVenuePath(venue)}/report`, {
    ...getPeriod(),
    limit: getHighlightLimit(),
  });
  return report && { ...report, branches: await fetchBranches(report) };
}

function renderHeader(report) {
  const { venue, branches, tip_count: tipCount, average_rating: rating } = report;
  const compare = branches.length ? branches.slice(0, COMPARED_BRANCH_COUNT) : venue;
  return h(
    "header.stack.tight",
    h("h1.clamped", getVenueName(report)),
    h(
      "p.muted",
      joinDetails(
        getVenueLocation(report),
        ...report.categories.slice(0, 4),
        ...report.handles.slice(0, 2),
      ),
    ),
    h(
      "p",
      joinDetails(
        describePeriod(),
        `${formatCount(tipCount, "tip")} by ${formatAuthors(report.author_count)}`,
        rating !== null && `average rating ${rating.toFixed(1)}`,
      ),
    ),
    h(
      "p.actions.small.screen-only",
      h(
        "a",
        { href: buildRelativeLink({ compare }) },
        branches.length ? "Compare with its other branches" : "Compare with another venue",
      ),
      h(
        "a",
        { href: buildLink("inbox", { venue, type: "complaint", ...getPeriodParameters() }) },
        "Every complaint",
      ),
      h(
        "a",
        { href: buildLink("inbox", { venue, type: "suggestion", ...getPeriodParameters() }) },
        "Every suggestion",
      ),
      h("a", { href: buildLink("lookup", { venue }) }, "Prompts for guests"),
    ),
  );
}

function renderSections(report) {
  const { praise, complaints, suggestions, notice } = report;
  const maximum = Math.max(
    ...[...praise, ...complaints].map((highlight) => highlight.author_count),
  );
  const mayHaveMore = [praise, complaints, suggestions].some(
    (list) => list.length === HIGHLIGHT_COUNT,
  );
  const isExpanded = Boolean(getParameter("all"));
  const toggleLink = h(
    "a",
    { href: buildRelativeLink({ all: !isExpanded }), "data-key": "all" },
    isExpanded ? "Show the top five" : "Show all",
  );
  return [
    notice && h("p.warning-note", notice),
    h(
      "div.columns",
      renderHighlights(report, "praise", "positive", maximum),
      renderHighlights(report, "complaints", "negative", maximum),
    ),
    (mayHaveMore || isExpanded) && h("p.small.screen-only", toggleLink),
    h("div.columns", renderSentiment(report), renderCategories(report)),
    renderHighlights(report, "suggestions", "accent"),
  ];
}

export function renderReport(signal) {
  const venue = getParameter("venue");
  let titles = null;
  const synchronizeDialog = createQuotesDialog(
    signal,
    venue,
    (id) => titles && (titles.get(id) ?? "Tips"),
  );

  function renderContent(report) {
    if (!report)
      return renderNotice("No such venue", `“${venue}” has no tips and is not in the catalog.`);
    const { praise, complaints, suggestions, aspects } = report;
    const getTitle = ({ label, category }) =>
      label ? capitalize(label) : formatCategory(category);
    titles = new Map(
      [...praise, ...complaints, ...suggestions, ...aspects].map((item) => [
        item.id,
        getTitle(item),
      ]),
    );
    queueMicrotask(synchronizeDialog);
    const isEmpty = !report.tip_count && !suggestions.length;
    const advice = report.undated_tip_count
      ? "Tips without a date belong to no period."
      : "Nobody has written about it then.";
    const emptyNotice =
      report.since || report.until
        ? ["No tips in this period", advice]
        : ["No tips yet", "Nobody has written about this venue."];
    return [renderHeader(report), isEmpty ? renderNotice(...emptyNotice) : renderSections(report)];
  }

  const exportReport = () =>
    downloadCsv(
      `${getVenuePath(venue)}/report.csv`,
      { ...getPeriod(), limit: getHighlightLimit() },
      "report.csv",
    );
  const listLink = buildLink("venues", { q: getParameter("q"), count: getParameter("count") });
  return [
    h(
      "div.page-header.screen-only",
      h("a", { href: listLink, "aria-keyshortcuts": "u" }, "← All venues"),
      h(
        "div.toolbar",
        renderPeriodFields(signal),
        renderButton("Print", () => print()),
        renderButton("Export CSV", createHandler(exportReport)),
      ),
    ),
    createRegion(signal, {
      parameters: ["from", "to", "all"],
      load: () => fetchReport(venue),
      render: renderContent,
    }),
  ];
}
