/** The pipeline's live totals, rates and lag. */

import { h, setChildren } from "../dom.js";
import { formatDuration, formatNumber } from "../format.js";
import { watchStatus } from "../status.js";
import { renderTimeChart } from "./time-chart.js";

const MAX_SAMPLES = 40;
/** A rate spans this many polls, since the worker publishes in steps. */
const RATE_WINDOW = 3;

function computeRates(statuses, counter) {
  return statuses.map((status, index) => {
    const earlier = statuses[Math.max(0, index - RATE_WINDOW)];
    const rate =
      (1000 * Math.max(0, status[counter] - earlier[counter])) / (status.time - earlier.time) || 0;
    return Number(rate.toFixed(rate < 10 ? 1 : 0));
  });
}

function renderMetrics(statuses) {
  const status = statuses.at(-1);
  const edges = [statuses[0].time - 1000, ...statuses.map(({ time }) => time)];
  const renderMetric = (name, value, note, unit, values) =>
    h(
      "div.card",
      h("dt", name),
      h("dd", h("b.number", value)),
      h("dd.muted.small", note),
      values &&
        h(
          "dd",
          renderTimeChart({
            label: name,
            edges,
            series: [{ label: unit, color: "accent", values }],
            hasAxes: false,
          }),
        ),
    );
  const renderThroughput = (name, count, counter) => {
    const rates = computeRates(statuses, counter);
    return renderMetric(
      name,
      formatNumber(count),
      `${formatNumber(rates.at(-1))} per second`,
      "Per second",
      rates,
    );
  };
  const { lag, rejected, duplicates, published_at: publishedAt } = status;
  return [
    renderThroughput("Tips kept", status.retained_tips, "tips"),
    renderThroughput("Tweets received", status.tweets, "tweets"),
    renderMetric(
      "Lag",
      lag === null ? "unknown" : formatNumber(lag),
      "events waiting",
      "Events",
      statuses.map((sample) => sample.lag),
    ),
    renderMetric(
      "Model age",
      publishedAt ? formatDuration((Date.now() - Date.parse(publishedAt)) / 1000) : "none",
      status.settled ? "settled" : "changing",
    ),
    renderMetric(
      "Skipped",
      formatNumber(rejected + duplicates),
      `${formatNumber(rejected)} rejected, ${formatNumber(duplicates)} duplicates`,
    ),
  ];
}

export function renderLiveMetrics(signal) {
  const element = h("dl.metrics");
  let statuses = [];
  watchStatus(signal, (status) => {
    statuses = [...statuses, status].slice(-MAX_SAMPLES);
    setChildren(element, renderMetrics(statuses));
  });
  return element;
}
