/** Horizontal bars. Each has its figures beside it as text. */

import { h } from "../dom.js";
import { formatPercent } from "../format.js";

export const SENTIMENTS = ["positive", "neutral", "negative"];

export const renderBar = (proportion, color) =>
  h("div.bar", { class: color, "aria-hidden": true }, h("span", { "--proportion": proportion }));

/** Integer percentages that sum to 100, by the largest remainder method. */
function roundPercents(proportions) {
  const floors = proportions.map((proportion) => Math.floor(100 * proportion));
  const getRemainder = (index) => 100 * proportions[index] - floors[index];
  const computeSum = (numbers) => numbers.reduce((total, number) => total + number, 0);
  const roundedUp = [...proportions.keys()]
    .sort((left, right) => getRemainder(right) - getRemainder(left))
    .slice(0, Math.round(100 * computeSum(proportions)) - computeSum(floors));
  return floors.map((floor, index) => floor + roundedUp.includes(index));
}

/** One bar divided among the keys of `proportions`, which are also the colors. */
export function renderStackedBar(proportions, labels = {}) {
  const parts = Object.entries(proportions);
  const percents = roundPercents(Object.values(proportions));
  const renderSegment = ([key, proportion]) =>
    proportion >= 0.005 && h("span", { class: key, "--proportion": proportion });
  const renderLegendEntry = ([key], index) =>
    h("li", { class: key }, `${labels[key] ?? key} `, h("b.number", `${percents[index]}%`));
  return h(
    "div.stack.tight",
    h("div.stacked-bar", { "aria-hidden": true }, parts.map(renderSegment)),
    h("ul.legend", parts.map(renderLegendEntry)),
  );
}

export const renderSentimentBar = ({ positive, neutral, negative }) =>
  renderStackedBar({ positive, neutral, negative });

/** `rows` holds `{ label, value, text, color }`. The longest bar is the largest value. */
export function renderBarList(rows) {
  const maximum = Math.max(...rows.map(({ value }) => value)) || 1;
  const renderRow = ({ label, value, text, color }) =>
    h("li", h("span", label), renderBar(value / maximum, color), h("span.number", text));
  return h("ol.bar-list", rows.map(renderRow));
}

/** The change in percentage points, if it is visible at two decimals. */
export function renderChange(proportion, previous) {
  if (previous === undefined) return h("span.change.accent", "new");
  const points = 100 * (proportion - previous);
  if (Math.abs(points) < 0.005) return null;
  const magnitude = Math.abs(points).toFixed(Math.abs(points) < 0.1 ? 2 : 1);
  const title = `It was ${formatPercent(previous)}`;
  return h("span.change.accent", { title }, `${points > 0 ? "▲" : "▼"} ${magnitude}`);
}
