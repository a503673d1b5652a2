/** The classifier's result for a text, and its explanation. */

import { h } from "../dom.js";
import { formatCategory, formatPercent } from "../format.js";
import { buildLink } from "../route.js";
import { renderBarList } from "./bars.js";
import { renderCorrectionButton } from "./corrections.js";
import { renderBadge, renderCard, renderQuote } from "./layout.js";

const FEATURE_PREFIXES = { cue: "the pattern ", template: "the template ", word: "" };

const toFeatureRow = ({ kind, text, weight }) => ({
  label: [h("span.muted", FEATURE_PREFIXES[kind]), text],
  value: Math.abs(weight),
  text: weight > 0 ? "for" : "against",
  color: weight > 0 ? "accent" : "neutral",
});

const renderOpinion = ({ category, term, polarity }) =>
  renderBadge(`${formatCategory(category)}${term ? ` (${term})` : ""}: ${polarity}`, polarity);

export function renderClassification(tweet, result) {
  const { is_suggestion: isSuggestion, target, aspect, opinions, explanation = [] } = result;
  return renderCard(
    {
      title: isSuggestion ? "This tweet makes a suggestion" : "This tweet makes no suggestion",
      subtitle: `The chance that it does is ${formatPercent(result.probability)}`,
    },
    renderQuote(tweet.text),
    h(
      "p.actions",
      renderBadge(result.sentiment),
      result.is_complaint && renderBadge("complaint", "negative"),
      opinions.map(renderOpinion),
      target && h("span", "to ", h("b", target)),
      aspect && h("span", "about ", h("b", aspect)),
    ),
    explanation.length > 0 &&
      h(
        "div.stack.tight",
        h("h3", "Words for and against"),
        renderBarList(explanation.map(toFeatureRow)),
      ),
    h(
      "div.actions",
      isSuggestion && h("a.small", { href: buildLink("inbox", { target }) }, "See it in the inbox"),
      renderCorrectionButton(tweet, isSuggestion),
    ),
  );
}
