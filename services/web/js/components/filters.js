/** Controls that are bound to parameters of the URL. */

import { debounce, h, setText } from "../dom.js";
import { DAY_MS, formatDate, formatDateRange } from "../format.js";
import { InputError } from "../region.js";
import { getParameter, updateParameters, watchParameters } from "../route.js";
import { createErrorLine } from "./actions.js";
import { renderButton, renderField } from "./layout.js";

const MIN_DATE = "1970-01-01";
const MAX_DATE = "2999-12-31";
const PRESET_DAYS = [7, 30, 90, 365];

/** Keeps `control.value` and the parameter `name` equal. An absent parameter is `defaultValue`. */
export function bindControl(signal, name, control, defaultValue = "") {
  function writeParameter() {
    if (signal.aborted) return;
    updateParameters({ [name]: control.value !== defaultValue && control.value });
  }
  control.addEventListener(
    "input",
    control.matches("select") ? writeParameter : debounce(writeParameter),
  );
  watchParameters(signal, [name], () => {
    const value = getParameter(name) || defaultValue;
    if (control.value !== value) control.value = value;
  });
  return control;
}

/** `labels` maps each option's value to its text. */
export const renderSelect = (labels, attributes = {}) =>
  h(
    "select",
    attributes,
    Object.entries(labels).map(([value, label]) => h("option", { value }, label)),
  );

export function renderSearchField(signal, placeholder) {
  const input = h("input", {
    type: "search",
    maxlength: 200,
    placeholder,
    "aria-keyshortcuts": "/",
  });
  return renderField("Search", bindControl(signal, "q", input), "wide");
}

/** Returns the parameter `name` if it is a key of `options`, or else the first key. */
export const getOption = (name, options) =>
  Object.hasOwn(options, getParameter(name)) ? getParameter(name) : Object.keys(options)[0];

/** Toggle buttons for the parameter `name`. `labels` maps each value to its text. */
export function renderSegments(signal, name, label, labels) {
  const buttons = Object.entries(labels).map(([value, text]) =>
    renderButton(text, () => updateParameters({ [name]: value }), { value }),
  );
  watchParameters(signal, [name], () => {
    for (const button of buttons)
      button.ariaPressed = String(button.value === getOption(name, labels));
  });
  return h("div.segments", { role: "group", "aria-label": label }, buttons);
}

function parseDay(name, label) {
  const day = getParameter(name);
  if (!day) return null;
  const isValid = /^\d{4}-\d\d-\d\d$/.test(day) && day >= MIN_DATE && day <= MAX_DATE;
  if (isValid && !Number.isNaN(Date.parse(day))) return Date.parse(day);
  throw new InputError(`“${label}” must be a date with a four-digit year, from 1970 to 2999.`);
}

/** The API's `since` and `until` for the URL's inclusive `from` and `to`. Throws if invalid. */
export function getPeriod() {
  const [first, last] = [parseDay("from", "From"), parseDay("to", "To")];
  if (first !== null && last !== null && first > last) {
    throw new InputError("“From” must not be later than “To”.");
  }
  return {
    since: first !== null && new Date(first).toISOString(),
    until: last !== null && new Date(last + DAY_MS).toISOString(),
  };
}

export const getPeriodParameters = () => ({ from: getParameter("from"), to: getParameter("to") });

export function describePeriod() {
  const { from, to } = getPeriodParameters();
  if (from && to) return formatDateRange(from, to);
  if (from || to) return from ? `Since ${formatDate(from)}` : `Until ${formatDate(to)}`;
  return "All time";
}

const getPresetStart = (days) =>
  new Date(Date.now() - (days - 1) * DAY_MS).toISOString().slice(0, 10);

export function renderPeriodFields(signal) {
  const errorLine = createErrorLine();
  const presets = Object.fromEntries(
    PRESET_DAYS.map((days) => [`from ${getPresetStart(days)}`, `Last ${days} days`]),
  );
  const select = renderSelect(
    { "from ": "All time", ...presets, custom: "Chosen dates" },
    { onchange: () => updateParameters({ from: select.value.slice("from ".length), to: "" }) },
  );
  select.lastChild.disabled = true;
  watchParameters(signal, ["from", "to"], () => {
    select.value = getParameter("to") ? "custom" : `from ${getParameter("from")}`;
    select.value ||= "custom";
  });
  const onblur = () =>
    setText(
      errorLine,
      inputs.some((input) => input.validity.badInput) ? "An incomplete date is not applied." : "",
    );
  const inputs = ["from", "to"].map((name) =>
    bindControl(signal, name, h("input", { type: "date", min: MIN_DATE, max: MAX_DATE, onblur })),
  );
  return [
    renderField("Period", select),
    renderField("From", inputs[0]),
    renderField("To", inputs[1]),
    errorLine,
  ];
}
