// The message box and its draft.
import { getElement, setError } from "./dom.js";
import { addChangeListener } from "./events.js";
import { getCurrentPersona } from "./navigation.js";
import { cancelTurn, findTurnInFlight, sendMessage } from "./replies.js";
import { setTabEntry, tabState } from "./tab-state.js";

const [form, input] = [getElement("compose"), getElement("message")];

function submitMessage(event) {
  event.preventDefault();
  const [{ chatId }, message] = [tabState, input.value.trim()];
  if (!message || findTurnInFlight(chatId)) return;
  if (!getCurrentPersona().text.trim()) {
    setError("compose-error", "Write at least one fact about the character first.");
    return;
  }
  setTabEntry("drafts", chatId, undefined);
  setTabEntry("scrollOffsets", chatId, undefined);
  sendMessage(chatId, message);
  input.focus();
}

function handleKey(event) {
  if (event.isComposing) return;
  if (event.key === "Enter" && !event.shiftKey) submitMessage(event);
  const turn = event.key === "Escape" && findTurnInFlight(tabState.chatId);
  if (turn) cancelTurn(turn);
}

function renderComposer() {
  const draft = tabState.drafts[tabState.chatId] ?? "";
  if (input.value !== draft) input.value = draft;
  getElement("send").disabled = Boolean(findTurnInFlight(tabState.chatId));
  if (getCurrentPersona().text.trim()) setError("compose-error", "");
}

export function initComposer() {
  form.onsubmit = submitMessage;
  input.onkeydown = handleKey;
  input.oninput = () => setTabEntry("drafts", tabState.chatId, input.value || undefined);
  addChangeListener(renderComposer);
}
