// The list of saved chats.
import { deleteChat, getSnapshot, listChats } from "./chats.js";
import { createElement, createKeyedRenderer, formatCount, getElement } from "./dom.js";
import { addChangeListener } from "./events.js";
import { getCurrentPersona, openChat, openNewChat, showView } from "./navigation.js";
import { getDisplayName } from "./personas.js";
import { tabState } from "./tab-state.js";

const MAX_TITLE_LENGTH = 80;
const dateFormat = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const renderItems = createKeyedRenderer(getElement("chat-list"));

function focusChat() {
  showView("chat");
  // On a touch screen, focus in the message box would open the keyboard over the transcript.
  getElement(matchMedia("(pointer: coarse)").matches ? "scroller" : "message").focus();
}

function createItem({ id, turns }) {
  const title = turns[0].message.slice(0, MAX_TITLE_LENGTH);
  const name = getDisplayName(getSnapshot(turns.at(-1)));
  const subtitle = `${name} · ${dateFormat.format(turns.at(-1).createdAt)}`;
  const openButton = createElement(
    "button",
    { className: "open-chat", ariaCurrent: id === tabState.chatId },
    createElement("span", { dir: "auto" }, title),
    createElement("span", { className: "hint" }, subtitle),
  );
  openButton.onclick = () => {
    openChat(id);
    focusChat();
  };
  const label = `Delete chat: ${title}`;
  const deleteButton = createElement("button", { className: "delete-chat", ariaLabel: label, title: label }, "×");
  deleteButton.onclick = () => {
    if (!confirm(`Delete “${title}”, with its ${formatCount(turns.length, "turn")}? This cannot be undone.`)) return;
    deleteChat(id);
    getElement("new-chat").focus();
  };
  return createElement("li", {}, openButton, deleteButton);
}

function renderHistory() {
  const getKey = ({ id, turns }) => [id, turns.length, turns.at(-1).createdAt, id === tabState.chatId].join();
  renderItems(listChats().map((chat) => [getKey(chat), () => createItem(chat)]));
}

export function initHistory() {
  getElement("new-chat").onclick = () => {
    openNewChat(getCurrentPersona().id);
    focusChat();
  };
  addChangeListener(renderHistory);
}
