/** Feedback on a user's action: errors, confirmations with Undo, and dialogs. */

import { h } from "../dom.js";
import { renderButton } from "./layout.js";

const MAX_TOASTS = 3;
const toasts = document.getElementById("toasts");

/** Shows `message` until it is dismissed or displaced. `undo` reverts the action. */
export function showToast(message, { undo, isError = false } = {}) {
  const undoAction = createHandler(async () => {
    await undo();
    toast.remove();
  });
  const toast = h(
    "li",
    { class: isError && "failed", role: isError && "alert" },
    h("span.clamped", message),
    undo && renderButton("Undo", undoAction, { class: "link", "aria-keyshortcuts": "z" }),
    renderButton("×", () => toast.remove(), { class: "link", "aria-label": "Dismiss" }),
  );
  toasts.append(toast);
  if (toasts.children.length > MAX_TOASTS) toasts.firstChild.remove();
}

export const createErrorLine = () => h("p.error", { role: "alert" });

/** Returns an event handler that runs `action` once at a time, and reports its error. */
export function createHandler(action, errorLine) {
  let isRunning = false;
  return async (event) => {
    event.preventDefault();
    if (isRunning) return;
    const control = event.submitter ?? event.currentTarget;
    isRunning = true;
    control.ariaDisabled = "true";
    errorLine?.replaceChildren();
    try {
      await action();
    } catch (error) {
      if (errorLine) errorLine.textContent = error.message;
      else showToast(error.message, { isError: true });
    } finally {
      isRunning = false;
      control.ariaDisabled = null;
    }
  };
}

/** Opens a modal dialog, which is removed when it closes or the user navigates. */
export function openDialog(title, ...content) {
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("div.stack", h("h2", title), content),
  );
  document.getElementById("view").append(dialog);
  dialog.showModal();
  return dialog;
}

/** Opens a form that closes once `submit` has succeeded. */
export function openFormDialog({ title, submitLabel, submit }, ...fields) {
  const errorLine = createErrorLine();
  const onsubmit = createHandler(async () => {
    await submit();
    dialog.close();
  }, errorLine);
  const cancelButton = renderButton("Cancel", () => dialog.close());
  const buttons = h("div.actions", h("button.primary", submitLabel), cancelButton);
  const dialog = openDialog(title, h("form", { onsubmit }, fields, errorLine, buttons));
}

/** `rename` receives the new name, or "" to restore the automatic one. */
export function openRenameDialog(title, currentName, rename) {
  const input = h("input", { value: currentName, maxlength: 100, "aria-label": "Name" });
  openFormDialog(
    { title, submitLabel: "Save", submit: () => rename(input.value.trim()) },
    input,
    h("p.muted.small", "Leave it empty for the automatic name."),
  );
  input.select();
}
