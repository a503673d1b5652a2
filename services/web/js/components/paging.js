/**
 * Lists grow from their start, and the URL holds their length. Entries that are added or removed
 * meanwhile can therefore never be skipped.
 */

import { getJson } from "../api.js";
import { h } from "../dom.js";
import { formatNumber } from "../format.js";
import { getParameter, updateParameters } from "../route.js";
import { renderButton, renderNote } from "./layout.js";

const MAX_PAGE_SIZE = 200;
const MAX_LIST_LENGTH = 2000;

/** `name` is the URL parameter that holds the length; it grows by `step`. */
export function createPager(name, step) {
  const getLength = () =>
    Math.min(Math.max(Number.parseInt(getParameter(name), 10) || 0, step), MAX_LIST_LENGTH);

  /** Resolves to the first response, with the entries of all requested pages in `field`. */
  async function fetchList(path, parameters, field) {
    const length = getLength();
    const fetchPage = (offset, position) =>
      getJson(path, {
        ...parameters,
        ...position,
        limit: Math.min(length - offset, MAX_PAGE_SIZE),
      });
    const first = await fetchPage(0);
    const entries = [...first[field]];
    let page = first;
    while (
      entries.length < Math.min(length, page.total) &&
      page.next_cursor !== null &&
      page[field].length
    ) {
      const position = page.next_cursor ? { cursor: page.next_cursor } : { offset: entries.length };
      page = await fetchPage(entries.length, position);
      entries.push(...page[field]);
    }
    return { ...first, [field]: entries };
  }

  /** After Show more, the focus moves to the first new row, or stays if the button has a `key`. */
  function renderFooter(shownCount, total, { key } = {}) {
    if (shownCount >= total) return null;
    const showMore = () => updateParameters({ [name]: shownCount + step });
    return h(
      "div.pager",
      h("span.muted.number", `${formatNumber(shownCount)} of ${formatNumber(total)}`),
      shownCount < MAX_LIST_LENGTH
        ? renderButton("Show more", showMore, {
            "data-next-row": !key && shownCount,
            "data-key": key,
          })
        : renderNote("Narrow the filters to see the rest."),
    );
  }

  return { name, getLength, fetchList, renderFooter };
}

/** The attributes of a list entry that J and K select, and that keeps the focus on a refresh. */
export const getRowAttributes = (key) => ({
  "data-row": "",
  "data-key": `row ${key}`,
  tabindex: -1,
});
