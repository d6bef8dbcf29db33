// The state of this tab alone. sessionStorage restores it after a reload.
import { notifyChange } from "./events.js";

const STORAGE_KEY = "incharacter-tab";
let storageError = null;

export const tabState = {
  chatId: null,
  newChatId: null, // the chat that "New chat" opens, until it has a message
  personaId: null, // the persona of a chat that has no message
  legacyChatId: null,
  compare: false,
  drafts: {}, // chat id -> text
  scrollOffsets: {}, // chat id -> pixels; absent if the chat is scrolled to its end
  expandedTurns: {}, // turn id -> true, if its "Why?" is open
  requestedTurns: {}, // turn id -> true, from its request until its reply or cancellation
  ...readSessionItem(STORAGE_KEY),
};

export const getTabStorageError = () => storageError;

/** Return the JSON value of `key`, or null if it is absent, invalid or inaccessible. */
export function readSessionItem(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key));
  } catch {
    return null;
  }
}

export function updateTabState(changes) {
  Object.assign(tabState, changes);
  saveTabState();
  notifyChange();
}

/** Set `key` in the map `tabState[field]`, or delete it if `value` is undefined. */
export function setTabEntry(field, key, value) {
  if (value === undefined) delete tabState[field][key];
  else tabState[field][key] = value;
  saveTabState();
}

function saveTabState() {
  const previousName = storageError?.name;
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(tabState));
    storageError = null;
  } catch (error) {
    storageError = error;
  }
  if (storageError?.name !== previousName) notifyChange();
}
