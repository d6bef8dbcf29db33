// Warns when the browser's storage is full or disabled.
import { getElement, setError } from "./dom.js";
import { addChangeListener } from "./events.js";
import { getStorageError, hasUnsavedRecords } from "./store.js";
import { getTabStorageError } from "./tab-state.js";

function describeStorageError() {
  const error = getStorageError();
  if (error?.name === "QuotaExceededError") {
    return "This browser's storage is full, so new changes last only until you leave this page. Delete old chats, or download this one.";
  }
  if (error) {
    return "This browser's storage is disabled or unavailable, so chats and personas last only until you leave this page. Download a chat to keep it.";
  }
  return getTabStorageError() ? "This tab's storage is full or disabled, so a reload will lose your draft." : "";
}

export function initStorageWarning() {
  addChangeListener(() => {
    const message = describeStorageError();
    if (message !== getElement("storage-error").textContent) setError("storage-error", message);
  });
  addEventListener("beforeunload", (event) => {
    if (getStorageError() && hasUnsavedRecords()) event.preventDefault();
  });
}
