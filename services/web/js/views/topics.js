/** Every topic: its words, proportion, sentiment, history and name. */

import { getJson, sendBody } from "../api.js";
import { createHandler, openRenameDialog } from "../components/actions.js";
import { renderSentimentBar } from "../components/bars.js";
import { bindControl, getOption, renderSearchField, renderSelect } from "../components/filters.js";
import {
  renderBadge,
  renderButton,
  renderCard,
  renderChips,
  renderEmptyState,
  renderField,
  renderHeading,
  renderNotice,
  renderOrigin,
  renderQuote,
} from "../components/layout.js";
import { createPager, getRowAttributes } from "../components/paging.js";
import { getAdditionalWords } from "../components/prediction.js";
import { renderTimeChart } from "../components/time-chart.js";
import { h } from "../dom.js";
import { formatCount, formatPercent } from "../format.js";
import { createRegion } from "../region.js";
import { getParameter } from "../route.js";

const ORDER_LABELS = {
  share: "Largest first",
  rising: "Rising first",
  negative: "Most negative first",
  positive: "Most positive first",
};
const SORT_KEYS = {
  share: (topic) => topic.share,
  rising: (topic) => (topic.rising ? 1000 : 0) + topic.trend,
  negative: (topic) => topic.sentiments.negative,
  positive: (topic) => topic.sentiments.positive,
};
const pager = createPager("count", 24);

const sortTopics = (topics, order) =>
  topics.toSorted((left, right) => SORT_KEYS[order](right) - SORT_KEYS[order](left));

async function fetchTopics() {
  const { topics, detached_names: detachedNames } = await getJson("topics");
  const formed = topics.filter((topic) => topic.words.length);
  return {
    topics: formed,
    detachedNames,
    hasTips: formed.length > 0 || (await getJson("status")).retained_tips > 0,
  };
}

function renderHistory({ id, history }) {
  if (history.length < 2) return h("div");
  const starts = history.map(({ start }) => 1000 * start);
  return renderTimeChart({
    label: `Proportion of topic ${id} over time`,
    edges: [...starts, 2 * starts.at(-1) - starts.at(-2)],
    series: [
      {
        label: "Proportion",
        color: "accent",
        values: history.map((period) => (period.tip_count ? period.share : null)),
      },
    ],
    formatValue: formatPercent,
  });
}

function renderTopic(topic) {
  const { id, label, phrases, examples } = topic;
  const promptForName = () =>
    openRenameDialog("Rename this topic", label, (name) =>
      sendBody("PUT", `topics/${id}/name`, { name }),
    );
  const buttonAttributes = {
    class: "link",
    "aria-label": `Rename ${label}`,
    "aria-keyshortcuts": "r",
    "data-key": `rename ${id}`,
  };
  return h(
    "li.card.stack.topic-card",
    { ...getRowAttributes(id), "data-topic": id },
    h("div.spread", h("h2", label), renderButton("Rename", promptForName, buttonAttributes)),
    h(
      "div.spread",
      h(
        "span",
        h("span.proportion.number", formatPercent(topic.share)),
        h("span.muted.small", " of all words"),
      ),
      topic.rising && renderBadge(`▲ rising ×${topic.trend.toFixed(1)}`, "warning"),
    ),
    renderHistory(topic),
    renderChips(getAdditionalWords(topic)),
    renderSentimentBar(topic.sentiments),
    examples.length + phrases.length > 0 &&
      h(
        "details",
        { "data-key": `examples ${id}` },
        h("summary", { "data-key": `summary ${id}` }, "Phrases and example tips"),
        h(
          "div.stack.tight",
          renderChips(phrases, "accent"),
          examples.map((text) => renderQuote(text)),
        ),
      ),
  );
}

function renderDetachedNames(names) {
  const renderName = ({ id, name, words }) =>
    h(
      "li.actions",
      h("b", name),
      h("span.muted", words.slice(0, 6).join(", ")),
      renderButton(
        "Delete",
        createHandler(() => sendBody("DELETE", `topics/names/${encodeURIComponent(id)}`)),
        { class: "link" },
      ),
    );
  return renderCard(
    { title: "Unused names", subtitle: "No topic has these words any more" },
    h("ul", names.map(renderName)),
  );
}

function renderContent({ topics, detachedNames, hasTips }) {
  if (!hasTips) return renderEmptyState("No tips yet");
  if (!topics.length)
    return renderNotice(
      "No topic has formed yet",
      "A word appears once several people have written it.",
    );
  const searchWords =
    getParameter("q")
      .toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  const isMatch = ({ label, words, phrases }) =>
    searchWords.every((word) =>
      [label, ...words, ...phrases].join("\n").toLowerCase().includes(word),
    );
  const matches = sortTopics(topics.filter(isMatch), getOption("order", ORDER_LABELS));
  const shown = matches.slice(0, pager.getLength());
  const rising = sortTopics(
    topics.filter((topic) => topic.rising),
    "rising",
  ).slice(0, 3);
  const risingText = rising.length
    ? `Rising: ${rising.map(({ label }) => `“${label}”`).join(", ")}.`
    : "None is rising.";
  return [
    h(
      "div.spread",
      h("p.muted", `${formatCount(topics.length, "topic")}. ${risingText}`),
      renderOrigin("Observed"),
    ),
    matches.length
      ? h("ol.topic-cards", shown.map(renderTopic))
      : renderNotice("No topic has those words", "Try others, or clear the search."),
    pager.renderFooter(shown.length, matches.length),
    detachedNames.length > 0 && renderDetachedNames(detachedNames),
  ];
}

export const renderTopics = (signal) => [
  renderHeading(
    "Topics",
    "The subjects that tipcast has found in the tips, and how they are changing.",
  ),
  h(
    "div.toolbar",
    renderSearchField(signal, "A word, such as coffee"),
    renderField("Order", bindControl(signal, "order", renderSelect(ORDER_LABELS), "share")),
  ),
  createRegion(signal, {
    parameters: ["q", "order", pager.name],
    load: fetchTopics,
    render: renderContent,
  }),
];
