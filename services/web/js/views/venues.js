/** The searchable list of venues. */

import { getVenueLocation, getVenueName } from "../catalog.js";
import { renderSearchField } from "../components/filters.js";
import { renderEmptyState, renderHeading, renderNotice } from "../components/layout.js";
import { createPager, getRowAttributes } from "../components/paging.js";
import { h } from "../dom.js";
import { formatCount, joinDetails } from "../format.js";
import { createRegion } from "../region.js";
import { buildLink, getParameter } from "../route.js";

const pager = createPager("count", 36);

/** The report's URL keeps the list's state, for the link back. */
export function renderVenueCard(entry) {
  const { venue, categories, tip_count: tipCount } = entry;
  const href = buildLink("venues", { venue, q: getParameter("q"), count: getParameter("count") });
  return h(
    "li",
    getRowAttributes(venue),
    h(
      "a.card",
      { href, "data-key": `venue ${venue}` },
      h("b", getVenueName(entry)),
      h("span.small.one-line", getVenueLocation(entry)),
      h(
        "span.muted.small.one-line",
        joinDetails(formatCount(tipCount, "tip"), ...categories.slice(0, 2)),
      ),
    ),
  );
}

function renderList({ venues, total }) {
  if (total)
    return [
      h("ul.venue-list", venues.map(renderVenueCard)),
      pager.renderFooter(venues.length, total),
    ];
  if (getParameter("q").trim())
    return renderNotice("No venue matches", "Try fewer words, or the venue's exact id.");
  return renderEmptyState("No venues yet");
}

export const renderVenues = (signal) => [
  renderHeading("Venues", "Open one to see what people praise, complain about and suggest."),
  renderSearchField(signal, "A name, a category, an address or an id"),
  createRegion(signal, {
    parameters: ["q", pager.name],
    load: () => pager.fetchList("venues", { q: getParameter("q").trim() }, "venues"),
    render: renderList,
  }),
];
