/** The bearer token, and the dialog that prompts for it. */

const STORAGE_KEY = "tipcast-token";
const dialog = document.getElementById("token-dialog");
const input = document.getElementById("token");
let pendingPrompt = null;

document.getElementById("token-cancel").addEventListener("click", () => dialog.close());
document.getElementById("token-form").addEventListener("submit", (event) => {
  event.preventDefault();
  dialog.close(input.value.trim());
});

export const getToken = () => sessionStorage.getItem(STORAGE_KEY);

export const storeToken = (token) => sessionStorage.setItem(STORAGE_KEY, token);

/** Resolves to the token, or to "" on Cancel. Concurrent requests share one dialog. */
export function promptForToken(reason) {
  pendingPrompt ??= new Promise((resolve) => {
    document.getElementById("token-reason").textContent = reason;
    input.value = dialog.returnValue = "";
    const onClose = () => {
      pendingPrompt = null;
      resolve(dialog.returnValue);
    };
    dialog.addEventListener("close", onClose, { once: true });
    dialog.showModal();
  });
  return pendingPrompt;
}
