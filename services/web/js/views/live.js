/** Sends a tip or a tweet, and shows how the prediction changes. */

import { buildQuery, sendBody } from "../api.js";
import { createErrorLine, createHandler } from "../components/actions.js";
import { renderClassification } from "../components/classification.js";
import { getOption, renderSegments } from "../components/filters.js";
import { renderButton, renderField, renderHeading, renderNotice } from "../components/layout.js";
import { renderLiveMetrics } from "../components/metrics.js";
import {
  fetchPrediction,
  renderExplanation,
  renderLikelyTopics,
  renderLikelyWords,
} from "../components/prediction.js";
import { createUserPicker, createVenuePicker, getPair } from "../components/venue-pickers.js";
import { h, setChildren } from "../dom.js";
import { createRegion } from "../region.js";
import { getParameter, updateParameters, watchParameters } from "../route.js";

const KIND_LABELS = { tip: "A tip", tweet: "A tweet" };
const PLACEHOLDERS = {
  tip: "The chowder is superb, and ask for a table outside.",
  tweet: "@acme please add a dark mode",
};
const STORAGE_KEY = "tipcast-sent";

/** The ids of events whose response has not arrived, by content. A retry is then a duplicate. */
const unconfirmedIds = new Map();

const generateId = () => `web-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;

async function sendEvent(kind, content) {
  const key = JSON.stringify([kind, content]);
  if (!unconfirmedIds.has(key)) unconfirmedIds.set(key, generateId());
  const event = { ...content, id: unconfirmedIds.get(key) };
  await sendBody("POST", `${kind}s`, event);
  unconfirmedIds.delete(key);
  return event;
}

/** The events that this tab has sent, each with a Delete button. */
function createSentList() {
  const element = h("ul.stack.tight.small", {
    "aria-label": "Sent from this tab",
    "aria-live": "polite",
  });
  let events;
  function setEvents(newEvents) {
    events = newEvents;
    setChildren(element, events.map(renderEvent));
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(events));
  }
  function renderEvent({ kind, id, venue, text }) {
    const deleteEvent = createHandler(async () => {
      await sendBody("DELETE", `${kind}s/${id}${buildQuery({ venue: kind === "tip" && venue })}`);
      setEvents(events.filter((event) => event.id !== id));
    });
    return h(
      "li.spread",
      h("span.one-line", `Sent: ${text}`),
      renderButton(`Delete this ${kind}`, deleteEvent, { class: "link" }),
    );
  }
  setEvents(JSON.parse(sessionStorage.getItem(STORAGE_KEY)) ?? []);
  return {
    element,
    addEvent: (event) => setEvents([{ ...event, text: event.text.slice(0, 200) }, ...events]),
  };
}

/** `setBaseline` fixes the current prediction as the one that changes are measured from. */
function createPredictionPanel(signal) {
  let latest = null;
  let baseline = null;
  watchParameters(signal, ["venue", "user"], () => (latest = baseline = null));
  function renderContent(prediction) {
    latest = prediction;
    if (!prediction.words.length)
      return renderNotice(
        "No prediction yet",
        "A word appears once several people have written it.",
      );
    const visible = { topics: prediction.topics.slice(0, 3), words: prediction.words.slice(0, 10) };
    return [
      renderLikelyTopics(visible, baseline),
      renderLikelyWords(visible, baseline),
      renderExplanation(prediction, getPair()),
    ];
  }
  const load = () => fetchPrediction(getPair(), 50, 200);
  const element = createRegion(signal, {
    parameters: ["venue", "user"],
    load,
    render: renderContent,
  });
  return { element, setBaseline: () => (baseline = latest) };
}

export function renderLive(signal) {
  const pickers = [createVenuePicker(signal), createUserPicker(signal)];
  const [prediction, sentList, errorLine] = [
    createPredictionPanel(signal),
    createSentList(),
    createErrorLine(),
  ];
  const classification = h("div.stack");
  const textInput = h("textarea", { rows: 4, required: true, maxlength: 30_000 });
  const submitButton = h("button.primary");
  const venueCheckbox = h("input", {
    type: "checkbox",
    onchange: () => updateParameters({ about: venueCheckbox.checked }),
  });
  const venueOption = h("label.check.small", venueCheckbox, "The tweet is about this venue");
  const getKind = () => getOption("kind", KIND_LABELS);
  watchParameters(signal, ["kind", "about"], () => {
    textInput.placeholder = PLACEHOLDERS[getKind()];
    submitButton.textContent = `Send the ${getKind()}`;
    venueOption.hidden = getKind() !== "tweet";
    venueCheckbox.checked = Boolean(getParameter("about"));
  });

  async function submitForm() {
    const [kind, text] = [getKind(), textInput.value.trim()];
    const hasVenue = kind === "tip" || venueCheckbox.checked;
    const [isVenueChosen] = await Promise.all(pickers.map((picker) => picker.commitText()));
    const { venue, user } = getPair();
    if (hasVenue && !(isVenueChosen && venue)) throw new Error("Choose a venue first.");
    if (kind === "tip" && !user) throw new Error("A tip needs a user.");
    if (!text) throw new Error(`A ${kind} needs some text.`);
    prediction.setBaseline();
    const event = await sendEvent(kind, {
      text,
      user: user || null,
      venue: hasVenue ? venue : null,
    });
    sentList.addEvent({ ...event, kind });
    textInput.value = "";
    setChildren(classification);
    if (kind !== "tweet") return;
    const { results } = await sendBody("POST", "classify", { texts: [text], explain: true });
    setChildren(classification, renderClassification(event, results[0]));
  }

  const form = h(
    "form.card.stack",
    { onsubmit: createHandler(submitForm, errorLine) },
    renderSegments(signal, "kind", "What to send", KIND_LABELS),
    pickers.map((picker) => picker.element),
    renderField("Text", textInput),
    venueOption,
    submitButton,
    errorLine,
    sentList.element,
  );
  return [
    renderHeading("Live", "Send a tip or a tweet, and watch the prediction change."),
    renderLiveMetrics(signal),
    h("div.live", form, h("div.stack", classification, prediction.element)),
  ];
}
