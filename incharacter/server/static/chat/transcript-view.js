// The current chat: its toolbar, its transcript and its scroll position.
import { listTurns, splitAtEdits } from "./chats.js";
import { createKeyedRenderer, getElement } from "./dom.js";
import { downloadChat } from "./download.js";
import { addChangeListener } from "./events.js";
import { getCurrentPersona } from "./navigation.js";
import { getDisplayName, hasSameFacts } from "./personas.js";
import { getRequestError, isInFlight } from "./replies.js";
import { setTabEntry, tabState, updateTabState } from "./tab-state.js";
import { createBubble, createEditMarker, createReply, createUnansweredStatus } from "./turn-view.js";

const END_TOLERANCE_PX = 4;
const scroller = getElement("scroller");
const renderEntries = createKeyedRenderer(getElement("talk"));
let restoredOffset = null; // identifies the scroll events that `restoreScrollOffset` causes

function getTurnEntries(turn, speaker) {
  const message = [`message ${turn.id}`, () => createBubble("partner", "You", turn.message)];
  if (turn.answer) return [message, [`reply ${turn.id}`, () => createReply(turn, speaker)]];
  const key = `status ${turn.id} ${isInFlight(turn)} ${getRequestError(turn)}`;
  return [message, [key, () => createUnansweredStatus(turn, speaker)]];
}

function renderTranscript() {
  const [persona, segments] = [getCurrentPersona(), splitAtEdits(listTurns(tabState.chatId))];
  const entries = segments.flatMap(({ snapshot, turns }, index) => {
    const isLast = index === segments.length - 1;
    const next = isLast ? persona : segments[index + 1].snapshot;
    const marker = [`edit ${turns.at(-1).id} ${next.text}`, () => createEditMarker(snapshot, next)];
    const turnEntries = turns.flatMap((turn) => getTurnEntries(turn, snapshot.name || "Bot"));
    return hasSameFacts(snapshot, next) ? turnEntries : [...turnEntries, marker];
  });
  renderEntries(entries);
  getElement("chat-title").textContent = getDisplayName(persona);
  getElement("empty").hidden = entries.length > 0;
  getElement("download").disabled = !entries.length;
  getElement("compare").checked = tabState.compare;
  restoreScrollOffset();
}

function restoreScrollOffset() {
  scroller.scrollTop = tabState.scrollOffsets[tabState.chatId] ?? scroller.scrollHeight;
  restoredOffset = scroller.scrollTop;
}

function saveScrollOffset() {
  const { scrollTop, scrollHeight, clientHeight } = scroller;
  if (!clientHeight || scrollTop === restoredOffset) return;
  restoredOffset = null;
  const isAtEnd = scrollHeight - clientHeight - scrollTop <= END_TOLERANCE_PX;
  setTabEntry("scrollOffsets", tabState.chatId, isAtEnd ? undefined : scrollTop);
}

export function initTranscript() {
  getElement("compare").onchange = ({ target }) => updateTabState({ compare: target.checked });
  getElement("download").onclick = () => downloadChat(tabState.chatId);
  scroller.onscroll = saveScrollOffset;
  const handleToggle = () => {
    restoredOffset = null; // "Why?" moves the end of the transcript without a scroll event
    saveScrollOffset();
  };
  scroller.addEventListener("toggle", handleToggle, { capture: true });
  addEventListener("pagehide", saveScrollOffset);
  // The on-screen keyboard and a growing message box both shrink the transcript.
  new ResizeObserver(restoreScrollOffset).observe(scroller);
  addChangeListener(renderTranscript);
}
