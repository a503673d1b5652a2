/** The inbox's filters, and the summary of a theme or a group. */

import { h } from "../dom.js";
import { formatAuthors, formatCount, formatDateRange, joinDetails } from "../format.js";
import { getParameter } from "../route.js";
import { getPeriod } from "./filters.js";
import { renderBadge } from "./layout.js";
import { renderTimeChart } from "./time-chart.js";

export const TYPE_LABELS = { suggestion: "Suggestions", complaint: "Complaints" };
const TREND_BADGES = { rising: ["▲ rising", "warning"], falling: ["▼ falling", "neutral"] };

/** The URL parameters that `getTextFilters` reads. */
export const TEXT_FILTERS = ["q", "from", "to"];

export const getTextFilters = () => ({ q: getParameter("q").trim(), ...getPeriod() });

/** A theme or group without a label is named by its most typical text. */
export const getTitle = ({ label, quotes }) => label ?? `“${quotes[0]?.quote ?? ""}”`;

export const renderTrend = ({ trend }) =>
  trend in TREND_BADGES && renderBadge(...TREND_BADGES[trend]);

export const describeCounts = ({ author_count, count }) =>
  joinDetails(formatAuthors(author_count), formatCount(count, "text"));

export const describeDates = ({ first_time, last_time }) => formatDateRange(first_time, last_time);

/** `since` and `until` delimit the page of results, which `summary.series` divides equally. */
export function renderSeries(summary, { since, until }, hasAxes) {
  const [start, end] = [Date.parse(since), Date.parse(until)];
  if (summary.count < 2 || !(end - start >= 60_000)) return h("div");
  const { series: values, type } = summary;
  return renderTimeChart({
    label: `Texts over time: ${values.join(", ")}`,
    edges: [...values, 0].map((_, index) => start + ((end - start) * index) / values.length),
    series: [{ label: "Texts", color: type === "complaint" ? "negative" : "accent", values }],
    hasAxes,
  });
}
