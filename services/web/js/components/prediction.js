/** A prediction: the prompts, the likely complaints, topics and words, and its explanation. */

import { getJson } from "../api.js";
import { h } from "../dom.js";
import { formatCategory, formatPercent } from "../format.js";
import {
  renderBar,
  renderBarList,
  renderChange,
  renderSentimentBar,
  renderStackedBar,
} from "./bars.js";
import { renderBadge, renderCard, renderChips, renderNote } from "./layout.js";

const BASIS_DESCRIPTIONS = {
  user: "this user's own tips",
  friends: "the tips of this user's friends",
  venue: "the tips at this venue",
  categories: "the tips at venues of the same category",
  global: "everyone's tips",
};
const SOURCE_LABELS = {
  venue: "the venue",
  user: "the user's interests",
  mood: "words of praise or blame",
};

const indexProbabilities = (items, key) =>
  new Map(items?.map((item) => [item[key], item.probability]));

export const fetchPrediction = (pair, topics, words) =>
  getJson("suggestions/topics", { ...pair, topics, words });

/** A topic's most probable words, without those in its label. */
export function getAdditionalWords({ label, words }) {
  const labelWords = label.toLowerCase().split(/[, ]+/);
  return words.filter((word) => !labelWords.includes(word)).slice(0, 7);
}

export function renderPrompts({ prompts }) {
  return renderCard(
    {
      title: "What the guest is asked",
      subtitle: "As it would appear after a check-in",
      origin: "Predicted",
    },
    prompts.length
      ? h(
          "ol.prompts",
          prompts.map(({ text }) => h("li", text)),
        )
      : renderNote("Too little is known to ask anything specific."),
  );
}

export function renderLikelyComplaints({ likely_complaints: complaints }) {
  const toRow = ({ category, probability }) => ({
    label: formatCategory(category),
    value: probability,
    text: formatPercent(probability),
    color: "negative",
  });
  return renderCard(
    {
      title: "Likely complaints",
      subtitle: "The chance that this guest's tip complains about it",
      origin: "Predicted",
    },
    complaints.length
      ? renderBarList(complaints.slice(0, 5).map(toRow))
      : renderNote("No complaint is likely."),
  );
}

/** With a `baseline` prediction, each row also shows its change. */
export function renderLikelyTopics({ topics }, baseline) {
  const previous = indexProbabilities(baseline?.topics, "id");
  const maximum = Math.max(...topics.map((topic) => topic.probability));
  const renderTopic = ({ id, label, sentiment, probability, words }) =>
    h(
      "li",
      h(
        "div.spread",
        h("span", h("b", label), renderBadge(sentiment)),
        h(
          "b.number",
          baseline && renderChange(probability, previous.get(id)),
          formatPercent(probability),
        ),
      ),
      renderBar(probability / maximum, sentiment),
      h("span.muted.small", getAdditionalWords({ label, words }).join("\u00a0· ")),
    );
  return renderCard(
    { title: "Likely topics", subtitle: "Each topic's proportion of the tip", origin: "Predicted" },
    topics.length
      ? h("ol.topic-bars", topics.map(renderTopic))
      : renderNote("No topic has formed yet."),
  );
}

export function renderLikelyWords({ words }, baseline) {
  const previous = indexProbabilities(baseline?.words, "word");
  const toRow = ({ word, probability }) => ({
    label: word,
    value: probability,
    text: [baseline && renderChange(probability, previous.get(word)), formatPercent(probability)],
  });
  return renderCard(
    {
      title: "Likely words",
      subtitle: "The chance that a word of the tip is this one",
      origin: "Predicted",
    },
    words.length
      ? renderBarList(words.map(toRow))
      : renderNote("A word appears once several people have written it."),
  );
}

function describeBasis({ basis }, { user, venue }) {
  const features = basis.split("+");
  const sentences = [
    user && !features.includes("user") && "This user has written no tips.",
    venue && !features.includes("venue") && "This venue has no tips.",
    `Based on ${features.map((name) => BASIS_DESCRIPTIONS[name] ?? name).join(" and ")}.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

export function renderExplanation(prediction, pair) {
  const renderPart = (title, content) => h("div.stack.tight", h("h3", title), content);
  const distinctiveWords = prediction.distinctive_words;
  return renderCard(
    {
      title: "Why",
      subtitle: describeBasis(prediction, pair),
      origin: "Predicted",
      className: "explanation",
    },
    h(
      "div.columns",
      renderPart(
        "What shapes the tip's words",
        renderStackedBar(prediction.sources, SOURCE_LABELS),
      ),
      renderPart("Expected sentiment", renderSentimentBar(prediction.sentiment)),
      distinctiveWords.length > 0 &&
        renderPart("Said more often here than elsewhere", renderChips(distinctiveWords, "accent")),
    ),
  );
}
