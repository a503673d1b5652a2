/** The inbox's list of themes. One load supplies the sidebar, the heading and the list. */

import { downloadCsv, getJson } from "../api.js";
import { addScopeNames } from "../catalog.js";
import { createHandler } from "../components/actions.js";
import {
  getOption,
  renderPeriodFields,
  renderSearchField,
  renderSegments,
} from "../components/filters.js";
import {
  renderButton,
  renderEmptyState,
  renderHeading,
  renderNote,
  renderNotice,
  renderOrigin,
  renderQuote,
} from "../components/layout.js";
import { createPager, getRowAttributes } from "../components/paging.js";
import { renderThemeActions } from "../components/theme-actions.js";
import {
  TEXT_FILTERS,
  TYPE_LABELS,
  describeCounts,
  describeDates,
  getTextFilters,
  getTitle,
  renderSeries,
  renderTrend,
} from "../components/themes.js";
import { h } from "../dom.js";
import { formatCount, formatNumber } from "../format.js";
import { createRegion } from "../region.js";
import { buildRelativeLink, getParameter, updateParameters } from "../route.js";

const SIDEBAR_LENGTH = 40;
const pager = createPager("count", 20);

const getScope = () => ({ target: getParameter("target"), venue: getParameter("venue") });

const getFilters = () => ({
  ...getTextFilters(),
  type: getOption("type", TYPE_LABELS),
  hidden: Boolean(getParameter("hidden")),
});

/** The selected scope, or null for all. */
async function fetchSelectedScope(count) {
  const scope = getScope();
  return scope.target || scope.venue ? (await addScopeNames([{ ...scope, count }]))[0] : null;
}

async function fetchInbox() {
  const filters = getFilters();
  const [page, { targets, total, count }] = await Promise.all([
    pager.fetchList("themes", { ...filters, ...getScope() }, "themes"),
    getJson("themes/targets", { ...filters, limit: SIDEBAR_LENGTH }),
  ]);
  const scopes = await addScopeNames(targets.filter(({ target, venue }) => target || venue));
  return {
    page: { ...page, themes: await addScopeNames(page.themes) },
    sidebar: {
      scopes,
      count,
      omittedCount: total - targets.length,
      selected: await fetchSelectedScope(page.count),
    },
  };
}

const getScopeKey = ({ target, venue }) =>
  `scope ${(target ?? "").replace(/^@/, "").toLowerCase()} ${venue ?? ""}`;

function renderSidebar({ scopes, count, omittedCount, selected }) {
  const selectedKey = getScopeKey(selected ?? {});
  const isListed = !selected || scopes.some((scope) => getScopeKey(scope) === selectedKey);
  function renderScope(entry) {
    const key = getScopeKey(entry);
    const label = [
      h("span.one-line", entry.scope),
      h("span.muted.small.number", formatNumber(entry.count)),
    ];
    const selectScope = () =>
      updateParameters({ target: entry.target, venue: entry.venue, count: "" });
    return h(
      "li",
      renderButton(label, selectScope, {
        title: entry.scope,
        "aria-pressed": String(key === selectedKey),
        "data-key": key,
      }),
    );
  }
  return h(
    "ul.card.targets",
    { "aria-label": "Targets and venues" },
    [{ scope: "Everyone", count }, ...(isListed ? [] : [selected]), ...scopes].map(renderScope),
    omittedCount > 0 &&
      h(
        "li",
        renderNote(`And ${formatNumber(omittedCount)} more. Open any venue's from its report.`),
      ),
  );
}

function renderThemeRow(theme, page) {
  const { id, label, scope, quotes } = theme;
  const href = buildRelativeLink({ theme: id });
  return h(
    "li.card.theme",
    getRowAttributes(id),
    h(
      "div.stack.tight",
      h(
        "div.actions",
        h("h3.clamped", h("a", { href, "data-key": id }, getTitle(theme))),
        renderTrend(theme),
        scope && h("span.muted.small", scope),
      ),
      label && renderQuote(quotes[0].quote),
      renderThemeActions(theme),
    ),
    h(
      "div.stack.tight",
      h("b.small", describeCounts(theme)),
      renderSeries(theme, page, false),
      h("span.muted.small", describeDates(theme)),
    ),
  );
}

function renderContent({ page, sidebar }) {
  const { type, ...filters } = { ...getFilters(), ...getScope() };
  if (!page.total && !Object.values(filters).some(Boolean))
    return renderEmptyState(`No ${type}s yet`);
  const list = [
    h(
      "div.spread",
      h(
        "h2",
        `${formatCount(page.count, type)} in ${formatCount(page.total, filters.hidden ? "hidden theme" : "theme")}`,
      ),
      renderOrigin("Observed"),
    ),
    h(
      "ol.stack",
      page.themes.map((theme) => renderThemeRow(theme, page)),
    ),
    pager.renderFooter(page.themes.length, page.total),
  ];
  const notice = renderNotice(`No ${type} matches`, "Change the search, the dates or the target.");
  return h("div.inbox", renderSidebar(sidebar), h("div.stack", page.total ? list : notice));
}

export function renderInbox(signal) {
  const renderExportButton = (label, path, fileName) =>
    renderButton(
      label,
      createHandler(() => downloadCsv(path, { ...getFilters(), ...getScope() }, fileName)),
    );
  return [
    h(
      "div.page-header",
      renderHeading(
        "Inbox",
        "What people ask for and complain about, by theme. The most people come first.",
      ),
      h(
        "div.toolbar",
        renderSegments(signal, "hidden", "Visibility", { "": "Shown", true: "Hidden" }),
        renderExportButton("Export themes", "themes.csv", "themes.csv"),
        renderExportButton("Export texts", "themes/texts.csv", "texts.csv"),
      ),
    ),
    h(
      "div.toolbar",
      renderSegments(signal, "type", "Type", TYPE_LABELS),
      renderSearchField(signal, "Words in a text or a title"),
      renderPeriodFields(signal),
    ),
    createRegion(signal, {
      parameters: [...TEXT_FILTERS, "type", "hidden", "target", "venue", pager.name],
      load: fetchInbox,
      render: renderContent,
    }),
    h(
      "p.muted.small.shortcuts",
      "Keys: J next, K previous, Enter open, R rename, M merge, H hide, Z undo, / search",
    ),
  ];
}
