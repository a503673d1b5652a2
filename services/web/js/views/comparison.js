/** The reports of several venues, such as a chain's branches, side by side. */

import { getOptionalJson } from "../api.js";
import { getVenueLocation, getVenueName, getVenuePath } from "../catalog.js";
import { renderSentimentBar } from "../components/bars.js";
import {
  describePeriod,
  getPeriod,
  getPeriodParameters,
  renderPeriodFields,
} from "../components/filters.js";
import {
  renderButton,
  renderCard,
  renderHeading,
  renderNote,
  renderTable,
} from "../components/layout.js";
import { createPicker } from "../components/picker.js";
import { searchVenues } from "../components/venue-pickers.js";
import { h } from "../dom.js";
import {
  capitalize,
  formatAuthors,
  formatCategory,
  formatCount,
  formatPercent,
} from "../format.js";
import { createRegion } from "../region.js";
import {
  buildLink,
  buildRelativeLink,
  getParameter,
  getParameterList,
  updateParameters,
} from "../route.js";

const MAX_VENUES = 8;
const HIGHLIGHT_COUNT = 3;

const getVenueIds = () =>
  [...new Set([getParameter("venue"), ...getParameterList("compare")])].filter(Boolean);

/** The URL needs one `compare` value to stay on this screen, so the first venue is its filler. */
const setVenueIds = ([venue, ...others]) =>
  updateParameters({ venue, compare: others.length ? others : venue });

async function fetchReports() {
  const query = { ...getPeriod(), limit: HIGHLIGHT_COUNT };
  const fetchReport = (venue) => getOptionalJson(`${getVenuePath(venue)}/report`, query);
  return (await Promise.all(getVenueIds().slice(0, MAX_VENUES).map(fetchReport))).filter(Boolean);
}

const buildReportLink = (venue, highlight) =>
  buildLink("venues", { venue, highlight, ...getPeriodParameters() });

function renderVenueHeader(report, _, reports) {
  const removeVenue = () => setVenueIds(getVenueIds().filter((venue) => venue !== report.venue));
  return [
    h("a", { href: buildReportLink(report.venue) }, getVenueName(report)),
    h("div.muted.small", getVenueLocation(report)),
    reports.length > 1 && renderButton("Remove", removeVenue, { class: "link" }),
  ];
}

function renderHighlightList(report, field) {
  const renderHighlight = ({ id, label, author_count: authorCount }) =>
    h(
      "li.clamped",
      h("a", { href: buildReportLink(report.venue, id) }, capitalize(label)),
      ` (${authorCount})`,
    );
  return report[field].length ? h("ul", report[field].map(renderHighlight)) : "–";
}

function describeComplaints({ aspects, author_count: authorCount }, category) {
  const aspect = aspects.find((candidate) => candidate.category === category);
  if (!authorCount) return "–";
  return `${aspect?.negative_author_count ?? 0} of ${authorCount} (${formatPercent(aspect?.complaint_rate ?? 0)})`;
}

function renderContent(reports) {
  const buildRow = (label, getCell) => [label, ...reports.map(getCell)];
  const criticized = reports.flatMap(({ aspects }) =>
    aspects.filter((aspect) => aspect.negative_author_count),
  );
  const categories = [...new Set(criticized.map(({ category }) => category))];
  const rows = [
    buildRow("Tips", (report) => [
      `${formatCount(report.tip_count, "tip")} by ${formatAuthors(report.author_count)}`,
      !report.has_enough_tips && renderNote("Too few to judge"),
    ]),
    buildRow("Sentiment", (report) =>
      report.tip_count ? renderSentimentBar(report.sentiment) : "–",
    ),
    reports.some((report) => report.rating_count) &&
      buildRow("Average rating", (report) => report.average_rating?.toFixed(1) ?? "–"),
    ...["praise", "complaints", "suggestions"].map((field) =>
      buildRow(capitalize(field), (report) => renderHighlightList(report, field)),
    ),
    ...categories.map((category) =>
      buildRow(`Complain about ${formatCategory(category).toLowerCase()}`, (report) =>
        describeComplaints(report, category),
      ),
    ),
  ];
  return renderCard(
    {
      title: describePeriod(),
      subtitle: "Counts are of people",
      origin: "Observed",
      className: "comparison",
    },
    renderTable(["", ...reports.map(renderVenueHeader)], rows.filter(Boolean)),
    getVenueIds().length > MAX_VENUES &&
      renderNote(`Only the first ${MAX_VENUES} venues are compared.`),
  );
}

export function renderComparison(signal) {
  function addVenue({ id }) {
    picker.setOption({ id: "" });
    if (id) setVenueIds([...new Set([...getVenueIds(), id])]);
  }
  const picker = createPicker({
    label: "Venue",
    placeholder: "Add one by name or address",
    search: searchVenues,
    onSelect: addVenue,
  });
  return [
    h(
      "p.screen-only",
      h("a", { href: buildRelativeLink({ compare: "" }), "aria-keyshortcuts": "u" }, "← Report"),
    ),
    renderHeading("Compare venues", "Branches of a chain, or any venues that you add."),
    h("div.toolbar.screen-only", picker.element, renderPeriodFields(signal)),
    createRegion(signal, {
      parameters: ["venue", "compare", "from", "to"],
      load: fetchReports,
      render: renderContent,
    }),
  ];
}
