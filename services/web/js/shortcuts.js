/** Single-key shortcuts. Rows have `data-row`; controls declare their key in `aria-keyshortcuts`. */

const ROW_STEPS = { j: 1, k: -1 };

export function handleShortcut(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || (event.repeat && !(key in ROW_STEPS)))
    return;
  if (target.matches("input, select, textarea")) return;
  const root = target.closest("dialog") ?? document;
  const row = target.closest("[data-row]");
  if (key in ROW_STEPS) {
    const rows = [...root.querySelectorAll("[data-row]")];
    rows[row ? rows.indexOf(row) + ROW_STEPS[key] : 0]?.focus();
    return;
  }
  if (key === "Enter") {
    if (target === row) row.querySelector("a")?.click();
    return;
  }
  const controls = [...root.querySelectorAll(`[aria-keyshortcuts="${CSS.escape(key)}"]`)];
  const control =
    controls.find((candidate) => row?.contains(candidate)) ??
    controls.findLast((candidate) => !candidate.closest("[data-row]"));
  if (!control) return;
  event.preventDefault();
  if (control.matches("input")) control.focus();
  else control.click();
}
