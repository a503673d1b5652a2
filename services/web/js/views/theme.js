/** One theme of the inbox: its groups, and the texts of all or one of them. */

import { getOptionalJson } from "../api.js";
import { addScopeNames } from "../catalog.js";
import { renderCorrectionButton } from "../components/corrections.js";
import { renderPeriodFields, renderSearchField } from "../components/filters.js";
import { renderButton, renderCard, renderNotice, renderQuote } from "../components/layout.js";
import { createPager, getRowAttributes } from "../components/paging.js";
import { renderThemeActions } from "../components/theme-actions.js";
import {
  TEXT_FILTERS,
  describeCounts,
  describeDates,
  getTextFilters,
  getTitle,
  renderSeries,
  renderTrend,
} from "../components/themes.js";
import { h } from "../dom.js";
import { capitalize, formatCount, formatDate, formatNumber, joinDetails } from "../format.js";
import { createRegion } from "../region.js";
import {
  buildLink,
  buildRelativeLink,
  getParameter,
  updateParameters,
  watchParameters,
} from "../route.js";

const groupPager = createPager("groups", 15);
const textPager = createPager("texts", 20);

async function fetchTheme() {
  const path = `themes/${encodeURIComponent(getParameter("theme"))}`;
  const filters = {
    ...getTextFilters(),
    target: getParameter("target"),
    venue: getParameter("venue"),
  };
  const theme = await getOptionalJson(path, filters);
  if (!theme) return null;
  const [[namedTheme], groupPage, textPage] = await Promise.all([
    addScopeNames([theme]),
    groupPager.fetchList(`${path}/groups`, filters, "groups"),
    textPager.fetchList(`${path}/texts`, { ...filters, group: getParameter("group") }, "texts"),
  ]);
  return { theme: namedTheme, groupPage, textPage };
}

function renderGroups({ groups, total, count }) {
  function renderGroup(group) {
    const label = [
      h("span.clamped", getTitle(group)),
      h("span.muted.small.number", formatNumber(group.count)),
    ];
    const selectGroup = () => updateParameters({ group: group.id, [textPager.name]: "" });
    const isSelected = group.id === getParameter("group");
    return h(
      "li",
      renderButton(label, selectGroup, {
        "aria-pressed": String(isSelected),
        "data-key": `group ${group.id}`,
      }),
    );
  }
  const footer = groupPager.renderFooter(groups.length, total, { key: "more groups" });
  return h(
    "ul.card.targets.groups",
    { "aria-label": "Groups" },
    [{ id: "", label: "All groups", count }, ...groups].map(renderGroup),
    footer && h("li", footer),
  );
}

function renderText(text, { type }) {
  const { id, source, user, time, quote } = text;
  return h(
    "li.text",
    getRowAttributes(`${id} ${user} ${time}`),
    renderQuote(text.text, { phrase: quote, color: type === "complaint" ? "negative" : "accent" }),
    h(
      "footer",
      h("span.muted.small", joinDetails(source, user, formatDate(time))),
      type === "suggestion" && renderCorrectionButton(text, true),
    ),
  );
}

function renderContent(data) {
  if (!data)
    return renderNotice(
      "No text of this theme matches",
      "Change the search or the dates, or go back to the inbox.",
    );
  const {
    theme,
    groupPage,
    textPage: { texts, total },
  } = data;
  const reportLink =
    theme.venue &&
    h("a.small", { href: buildLink("venues", { venue: theme.venue }) }, "The venue's report");
  return [
    h(
      "header.theme-header",
      h(
        "div.stack.tight",
        h("h1.clamped", getTitle(theme)),
        h(
          "p.actions",
          joinDetails(
            capitalize(theme.type),
            theme.scope,
            describeCounts(theme),
            describeDates(theme),
          ),
          renderTrend(theme),
          reportLink,
        ),
        renderThemeActions(theme),
      ),
      renderSeries(theme, groupPage, true),
    ),
    h(
      "div.inbox.wide",
      renderGroups(groupPage),
      renderCard(
        { title: formatCount(total, "text"), subtitle: "The newest first", origin: "Observed" },
        h(
          "ol.stack",
          texts.map((text) => renderText(text, theme)),
        ),
        textPager.renderFooter(texts.length, total),
      ),
    ),
  ];
}

export function renderTheme(signal) {
  const inboxLink = h("a", { "aria-keyshortcuts": "u" }, "← Inbox");
  watchParameters(signal, TEXT_FILTERS, () => {
    inboxLink.href = buildRelativeLink({
      theme: "",
      group: "",
      [groupPager.name]: "",
      [textPager.name]: "",
    });
  });
  return [
    h(
      "div.page-header",
      inboxLink,
      h("div.toolbar", renderSearchField(signal, "Words in a text"), renderPeriodFields(signal)),
    ),
    createRegion(signal, {
      parameters: [...TEXT_FILTERS, "group", groupPager.name, textPager.name],
      load: fetchTheme,
      render: renderContent,
    }),
    h(
      "p.muted.small.shortcuts",
      "Keys: J next, K previous, C correct, R rename, M merge, H hide, Z undo, U up",
    ),
  ];
}
