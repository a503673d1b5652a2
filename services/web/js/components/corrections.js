/** Corrections of the suggestion label. */

import { sendBody } from "../api.js";
import { createHandler, showToast } from "./actions.js";
import { renderButton } from "./layout.js";

/** A button that gives the tip or tweet the opposite of the label `isSuggestion`. */
export function renderCorrectionButton({ id, user, text }, isSuggestion) {
  const correctLabel = createHandler(async () => {
    await sendBody("POST", "corrections", { id, user, text, label: !isSuggestion });
    const undo = () => sendBody("POST", "corrections", { text, undo: true });
    showToast(`${isSuggestion ? "Removed from" : "Added to"} the suggestions: “${text}”`, { undo });
  });
  const label = isSuggestion ? "Not a suggestion" : "This is a suggestion";
  return renderButton(label, correctLabel, { class: "link", "aria-keyshortcuts": "c" });
}
