/** The sections of a venue report. */

import { h } from "../dom.js";
import {
  DAY_MS,
  capitalize,
  formatAuthors,
  formatCategory,
  formatCount,
  formatInterval,
  formatNumber,
  formatPercent,
  normalizeName,
} from "../format.js";
import { updateParameters } from "../route.js";
import { SENTIMENTS, renderBar, renderSentimentBar } from "./bars.js";
import {
  renderBadge,
  renderButton,
  renderCard,
  renderNote,
  renderQuote,
  renderTable,
} from "./layout.js";
import { renderTimeChart } from "./time-chart.js";

const INTERVAL_MONTHS = { month: 1, quarter: 3, year: 12 };
const INTERVAL_DAYS = { day: 1, week: 7 };
const COMPARISON_BADGES = {
  better: ["fewer", "positive"],
  worse: ["more", "negative"],
};

const renderQuotesButton = (id, label) =>
  renderButton(label, () => updateParameters({ highlight: id }), {
    class: "link",
    "aria-haspopup": "dialog",
    "data-key": id,
  });

/** `field` is "praise", "complaints" or "suggestions"; bars are relative to `maximum` authors. */
export function renderHighlights(report, field, color, maximum) {
  const shownTexts = new Set();
  function renderHighlight({ id, label, author_count: authorCount, quotes }) {
    const quote = quotes.find(({ text }) => !shownTexts.has(text)) ?? quotes[0];
    shownTexts.add(quote?.text);
    const isInformative = quote && normalizeName(quote.text) !== normalizeName(label);
    return h(
      "li",
      h(
        "div.spread",
        renderQuotesButton(id, capitalize(label)),
        h("span.number.small", formatAuthors(authorCount)),
      ),
      maximum && renderBar(authorCount / maximum, color),
      isInformative && renderQuote(quote.text, { phrase: quote.phrase, color }),
    );
  }
  const emptyText =
    field === "suggestions" ? "No suggestion was found." : "Nothing that several people agree on.";
  return renderCard(
    { title: capitalize(field), origin: "Observed", className: field },
    report[field].length
      ? h("ol.highlights", report[field].map(renderHighlight))
      : renderNote(emptyText),
  );
}

function getPeriodEnd(start, interval) {
  const date = new Date(start);
  if (interval in INTERVAL_DAYS) return date.getTime() + INTERVAL_DAYS[interval] * DAY_MS;
  return date.setUTCMonth(date.getUTCMonth() + INTERVAL_MONTHS[interval]);
}

function describeChange({ current, previous, is_significant: isSignificant }) {
  const describe = ({ since, until, sentiment }) =>
    `${formatPercent(sentiment.negative)} in ${formatInterval(since, until)}`;
  const conclusion = isSignificant
    ? "Sentiment has changed by more than chance."
    : "That could be chance.";
  return `Negative tips: ${describe(current)}, after ${describe(previous)}. ${conclusion}`;
}

export function renderSentiment(report) {
  const { history, history_interval: interval, change, undated_tip_count: undatedCount } = report;
  const starts = history.map(({ start }) => Date.parse(start));
  const toSeries = (sentiment) => ({
    label: capitalize(sentiment),
    color: sentiment,
    values: history.map((period) => period.sentiment_counts[sentiment]),
  });
  const label = `Tips per ${interval}, by sentiment`;
  return renderCard(
    { title: "Sentiment", subtitle: "Each author counts once", origin: "Observed" },
    renderSentimentBar(report.sentiment),
    history.length > 1 &&
      h(
        "figure",
        h("figcaption", label),
        renderTimeChart({
          label,
          edges: [...starts, getPeriodEnd(starts.at(-1), interval)],
          series: SENTIMENTS.map(toSeries),
        }),
      ),
    change && renderNote(describeChange(change)),
    undatedCount > 0 &&
      renderNote(`${formatCount(undatedCount, "tip")} without a date cannot be shown over time.`),
  );
}

export function renderCategories({ aspects, similar_venues: peers }) {
  const peerName =
    peers &&
    `${formatNumber(peers.venue_count)} other ${peers.category ? `“${peers.category}” ` : ""}venues`;
  const toRow = (aspect) => [
    renderQuotesButton(aspect.id, formatCategory(aspect.category)),
    formatNumber(aspect.positive_author_count),
    formatNumber(aspect.negative_author_count),
    formatPercent(aspect.complaint_rate),
    aspect.similar_complaint_rate === null ? "–" : formatPercent(aspect.similar_complaint_rate),
    aspect.comparison in COMPARISON_BADGES && renderBadge(...COMPARISON_BADGES[aspect.comparison]),
  ];
  const header = ["Category", "Praise", "Complain", "Rate here", "Elsewhere", ""];
  const subtitle = `People who praise or complain, and the complaint rate${peers ? ` beside that of ${peerName}` : ""}`;
  return renderCard(
    { title: "Categories", subtitle, origin: "Observed" },
    aspects.length
      ? renderTable(header, aspects.map(toRow))
      : renderNote("No tip gives an opinion."),
  );
}
