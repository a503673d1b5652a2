/** Rename, merge and hide: the edits of a theme. Each can be undone. */

import { getJson, sendBody } from "../api.js";
import { h } from "../dom.js";
import { createHandler, openFormDialog, openRenameDialog, showToast } from "./actions.js";
import { renderButton, renderNote } from "./layout.js";
import { createPicker } from "./picker.js";
import { describeCounts, getTitle } from "./themes.js";

const updateTheme = (id, changes) => sendBody("PATCH", `themes/${id}`, changes);

async function applyEdit(id, changes, inverse, message) {
  await updateTheme(id, changes);
  showToast(message, { undo: () => updateTheme(id, inverse) });
}

function promptForName(theme) {
  const inverse = { name: theme.is_renamed ? theme.label : "" };
  openRenameDialog("Rename this theme", theme.label ?? "", (name) =>
    applyEdit(
      theme.id,
      { name },
      inverse,
      name ? `Renamed to “${name}”.` : "The automatic name is restored.",
    ),
  );
}

function promptForMerge(theme) {
  const { id, type, target, venue } = theme;
  async function searchThemes(q) {
    const { themes } = await getJson("themes", {
      type,
      target,
      venue: !target && venue,
      q,
      limit: 50,
    });
    return themes
      .filter(
        (other) => other.id !== id && other.target === target && (target || other.venue === venue),
      )
      .map((other) => ({ id: other.id, name: getTitle(other), detail: describeCounts(other) }));
  }
  const picker = createPicker({
    label: "Theme",
    placeholder: "Search, or press ↓",
    search: searchThemes,
  });
  async function submit() {
    if (!(await picker.commitText()) || !picker.getId())
      throw new Error("Choose the theme to merge into.");
    await applyEdit(
      id,
      { merge_into: picker.getId() },
      { merge_into: "" },
      `Merged: ${getTitle(theme)}`,
    );
  }
  openFormDialog(
    { title: "Merge into another theme", submitLabel: "Merge", submit },
    renderNote(`The texts of ${getTitle(theme)} will count toward the theme that you choose.`),
    picker.element,
  );
}

export function renderThemeActions(theme) {
  const { id, is_hidden: isHidden, merged_ids: mergedIds } = theme;
  const renderAction = (label, shortcut, action) =>
    renderButton(label, createHandler(action), {
      class: "link",
      "aria-keyshortcuts": shortcut,
      "data-key": `${shortcut} ${id}`,
    });
  const message = `${isHidden ? "Restored" : "Hidden"}: ${getTitle(theme)}`;
  const splitTheme = () =>
    Promise.all(mergedIds.map((mergedId) => updateTheme(mergedId, { merge_into: "" })));
  return h(
    "div.actions.edits",
    renderAction("Rename", "r", () => promptForName(theme)),
    renderAction("Merge", "m", () => promptForMerge(theme)),
    renderAction(isHidden ? "Unhide" : "Hide", "h", () =>
      applyEdit(id, { hidden: !isHidden }, { hidden: isHidden }, message),
    ),
    mergedIds.length > 0 && renderAction("Unmerge", "s", splitTheme),
  );
}
