/** What needs attention: alerts, rising complaints and the most requested changes. */

import { getJson } from "../api.js";
import { addScopeNames } from "../catalog.js";
import { getPeriod, getPeriodParameters, renderPeriodFields } from "../components/filters.js";
import {
  renderCard,
  renderEmptyState,
  renderHeading,
  renderNote,
  renderQuote,
} from "../components/layout.js";
import { getRowAttributes } from "../components/paging.js";
import { getTitle, renderTrend } from "../components/themes.js";
import { h } from "../dom.js";
import { formatAuthors, formatInterval, joinDetails } from "../format.js";
import { createRegion } from "../region.js";
import { buildLink } from "../route.js";
import { renderVenueCard } from "./venues.js";

const LIST_LENGTH = 5;
/** Rising complaints are selected among this many of the largest themes. */
const CANDIDATE_COUNT = 200;

async function fetchOverview() {
  const period = getPeriod();
  const [{ alerts, total }, complaints, requests, { venues }] = await Promise.all([
    getJson("alerts", { ...period, limit: LIST_LENGTH }),
    getJson("themes", { ...period, type: "complaint", limit: CANDIDATE_COUNT }),
    getJson("themes", { ...period, type: "suggestion", limit: LIST_LENGTH }),
    getJson("venues", { limit: 4 }),
  ]);
  const rising = complaints.themes.filter(({ trend }) => trend === "rising");
  return {
    alerts: await addScopeNames(alerts),
    alertCount: total,
    hasRising: rising.length > 0,
    complaints: await addScopeNames(
      (rising.length ? rising : complaints.themes).slice(0, LIST_LENGTH),
    ),
    requests: await addScopeNames(requests.themes),
    venues: venues.filter((venue) => venue.tip_count),
  };
}

function renderAlert(alert) {
  const { id, type, target, venue, theme, since, until, quotes } = alert;
  const dates = { from: since.slice(0, 10), to: until.slice(0, 10) };
  const href = buildLink("inbox", { type, target, venue: !target && venue, theme, ...dates });
  const title = theme ? getTitle(alert) : "More complaints than usual";
  const evidence = `${formatAuthors(alert.author_count)}, where ${alert.expected_author_count.toFixed(1)} were expected`;
  return h(
    "li.stack.tight",
    getRowAttributes(id),
    h("h3.clamped", h("a", { href, "data-key": `alert ${id}` }, title)),
    renderNote(joinDetails(alert.scope, evidence, formatInterval(since, until))),
    quotes[0] && renderQuote(quotes[0].quote, { color: "negative" }),
  );
}

function renderThemeSummary(theme) {
  const { id, type, label, scope, quotes } = theme;
  const href = buildLink("inbox", { type, theme: id, ...getPeriodParameters() });
  return h(
    "li.stack.tight",
    getRowAttributes(id),
    h(
      "div.actions",
      h("h3.clamped", h("a", { href, "data-key": id }, getTitle(theme))),
      renderTrend(theme),
    ),
    renderNote(joinDetails(scope, formatAuthors(theme.author_count))),
    label && renderQuote(quotes[0].quote, { color: type === "complaint" ? "negative" : "accent" }),
  );
}

function renderThemeCard(title, subtitle, type, themes) {
  const href = buildLink("inbox", { type, ...getPeriodParameters() });
  return renderCard(
    { title, subtitle, origin: "Observed" },
    themes.length
      ? [h("ol.divided", themes.map(renderThemeSummary)), h("a.small", { href }, `All ${type}s`)]
      : renderNote(`There is no ${type} in this period.`),
  );
}

function renderContent({ alerts, alertCount, hasRising, complaints, requests, venues }) {
  const { from, to } = getPeriodParameters();
  if (!(from || to || complaints.length || requests.length || venues.length))
    return renderEmptyState("Nothing yet");
  const omitted =
    alertCount > alerts.length ? `. The latest ${alerts.length} of ${alertCount}` : "";
  return [
    renderCard(
      {
        title: "Alerts",
        subtitle: `Sudden increases that chance does not explain${omitted}`,
        origin: "Observed",
      },
      alerts.length
        ? h("ol.divided", alerts.map(renderAlert))
        : renderNote("No alert has been raised."),
    ),
    h(
      "div.columns",
      hasRising
        ? renderThemeCard(
            "Rising complaints",
            "More frequent lately than before",
            "complaint",
            complaints,
          )
        : renderThemeCard(
            "Top complaints",
            "None of the largest is rising",
            "complaint",
            complaints,
          ),
      renderThemeCard("Top requests", "Asked for by the most people", "suggestion", requests),
    ),
    venues.length > 0 && [
      h("h2", "Venues with the most tips"),
      h("ul.venue-list", venues.map(renderVenueCard)),
    ],
  ];
}

export const renderOverview = (signal) => [
  h(
    "div.page-header",
    renderHeading("Overview", "What needs attention."),
    h("div.toolbar", renderPeriodFields(signal)),
  ),
  createRegion(signal, { parameters: ["from", "to"], load: fetchOverview, render: renderContent }),
];
