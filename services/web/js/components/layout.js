/** The basic elements of every view. */

import { h } from "../dom.js";
import { buildLink } from "../route.js";

const ORIGIN_DESCRIPTIONS = {
  Observed: "Counted in the texts that people wrote",
  Predicted: "The model's expectation for a tip that has not been written",
};

export const renderHeading = (title, subtitle) => h("header", h("h1", title), h("p", subtitle));

/** `origin` is "Observed" or "Predicted". */
export const renderOrigin = (origin) =>
  h("span.origin", { class: origin.toLowerCase(), title: ORIGIN_DESCRIPTIONS[origin] }, origin);

export const renderCard = ({ title, subtitle, origin, className }, ...content) =>
  h(
    "section.card.stack",
    { class: className, "aria-label": title },
    h(
      "header",
      h("div.spread", h("h2", title), origin && renderOrigin(origin)),
      subtitle && h("p", subtitle),
    ),
    content,
  );

export const renderField = (label, control, width) =>
  h("label.field", { class: width }, h("span", label), control);

export const renderButton = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label);

export const renderBadge = (text, color = text) => h("span.badge", { class: color }, text);

export const renderNote = (...text) => h("p.muted.small", text);

export const renderChips = (words, color) =>
  h(
    "ul.chips",
    { class: color },
    words.map((word) => h("li", word)),
  );

/** Marks the first occurrence of `phrase`, unless it is the whole text. */
export function renderQuote(text, { phrase, color } = {}) {
  const start = phrase && phrase !== text ? text.indexOf(phrase) : -1;
  const parts =
    start < 0 ? text : [text.slice(0, start), h("mark", phrase), text.slice(start + phrase.length)];
  return h("blockquote.quote", { class: color }, parts);
}

/** The first cell of each row is its header. */
export const renderTable = (header, rows) =>
  h(
    "div.table-scroller",
    { tabindex: 0 },
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          header.map((cell) => h("th", { scope: "col" }, cell)),
        ),
      ),
      h(
        "tbody",
        rows.map(([first, ...cells]) =>
          h(
            "tr",
            h("th", { scope: "row" }, first),
            cells.map((cell) => h("td", cell)),
          ),
        ),
      ),
    ),
  );

export const renderNotice = (title, ...advice) => h("div.notice", h("h2", title), h("p", advice));

export const renderEmptyState = (title) =>
  renderNotice(
    title,
    h("a", { href: buildLink("import") }, "Import a file"),
    " of tips or tweets, or write one under ",
    h("a", { href: buildLink("live") }, "Live"),
    ".",
  );
