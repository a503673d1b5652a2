/** What a user is asked, and is likely to write, at a venue. */

import { getJson } from "../api.js";
import { renderEmptyState, renderHeading } from "../components/layout.js";
import {
  fetchPrediction,
  renderExplanation,
  renderLikelyComplaints,
  renderLikelyTopics,
  renderLikelyWords,
  renderPrompts,
} from "../components/prediction.js";
import { createUserPicker, createVenuePicker, getPair } from "../components/venue-pickers.js";
import { h } from "../dom.js";
import { createRegion } from "../region.js";
import { buildLink } from "../route.js";

async function fetchLookup() {
  const pair = getPair();
  const [prediction, prompts] = await Promise.all([
    fetchPrediction(pair, 4, 10),
    pair.venue && getJson("suggestions/prompts", pair),
  ]);
  const isEmpty = !prediction.words.length && !(await getJson("status")).retained_tips;
  return { pair, prediction, prompts, isEmpty };
}

function renderContent({ pair, prediction, prompts, isEmpty }) {
  if (isEmpty) return renderEmptyState("No tips yet");
  return [
    prompts
      ? h("div.columns", renderPrompts(prompts), renderLikelyComplaints(prompts))
      : h("p.muted", "Choose a venue to see the prompts for its guests."),
    renderExplanation(prediction, pair),
    h("div.columns", renderLikelyTopics(prediction), renderLikelyWords(prediction)),
    pair.venue !== "" &&
      h(
        "p",
        h(
          "a",
          { href: buildLink("venues", { venue: pair.venue }) },
          "See what guests have written here",
        ),
      ),
  ];
}

export const renderLookup = (signal) => [
  renderHeading(
    "What will they write about?",
    "Choose a venue and a user to see what tipcast asks, and expects.",
  ),
  h("div.toolbar.pickers", createVenuePicker(signal).element, createUserPicker(signal).element),
  createRegion(signal, { parameters: ["venue", "user"], load: fetchLookup, render: renderContent }),
];
