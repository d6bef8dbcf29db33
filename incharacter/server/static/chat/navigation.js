// Which chat this tab shows, and on a narrow screen, which panel.
import { getChatPersona, listChats, listTurns } from "./chats.js";
import { getElement } from "./dom.js";
import { notifyChange } from "./events.js";
import { createId } from "./store.js";
import { tabState, updateTabState } from "./tab-state.js";

export const getCurrentPersona = () => getChatPersona(tabState.chatId, tabState.personaId);

export function openChat(chatId) {
  updateTabState({ chatId, personaId: getChatPersona(chatId, tabState.personaId).id });
}

/** Open an empty chat with the persona `personaId`. The current chat stays saved. */
export function openNewChat(personaId) {
  const isReusable = tabState.newChatId && !listTurns(tabState.newChatId).length;
  const emptyChatId = tabState.chatId && !listTurns(tabState.chatId).length ? tabState.chatId : null;
  const chatId = emptyChatId ?? (isReusable ? tabState.newChatId : createId());
  updateTabState({ chatId, newChatId: chatId, personaId });
}

export function showView(view) {
  getElement("app").dataset.view = view;
  for (const button of getElement("views").children) button.ariaCurrent = button.dataset.view === view;
  notifyChange();
}

export function initNavigation() {
  for (const button of getElement("views").children) button.onclick = () => showView(button.dataset.view);
  if (tabState.chatId) return;
  const [latestChat] = listChats();
  if (latestChat) openChat(latestChat.id);
  else openNewChat(null);
}
