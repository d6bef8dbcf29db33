// This tab's requests for replies. The turn is saved first, so that a reload can resend it.
import { fetchReply } from "./api.js";
import { appendTurn, buildHistory, deleteTurn, getChatPersona, listTurns } from "./chats.js";
import { addChangeListener, notifyChange } from "./events.js";
import { getRequestValue } from "./personas.js";
import { getRecord, putRecords } from "./store.js";
import { setTabEntry, tabState } from "./tab-state.js";

const controllers = new Map(); // turn id -> the AbortController of its request
const errors = new Map(); // turn id -> the message of its failed request

export const isInFlight = (turn) => controllers.has(turn.id);
export const getRequestError = (turn) => errors.get(turn.id);
export const findTurnInFlight = (chatId) => listTurns(chatId).find(isInFlight);

/** Request the reply to `message` in `chatId`. `turnId` names an unanswered turn to resend. */
export async function sendMessage(chatId, message, turnId) {
  const persona = getChatPersona(chatId, tabState.personaId);
  const turn = appendTurn(chatId, persona, message, turnId);
  const controller = new AbortController();
  controllers.set(turn.id, controller);
  errors.delete(turn.id);
  setTabEntry("requestedTurns", turn.id, true);
  try {
    const answer = await fetchReply(getRequestValue(persona), buildHistory(turn), controller.signal);
    if (!controller.signal.aborted) putRecords({ ...turn, answer });
  } catch (error) {
    if (!controller.signal.aborted) errors.set(turn.id, error.message);
  }
  controllers.delete(turn.id);
  notifyChange();
}

export function retryTurn(turn) {
  if (!findTurnInFlight(turn.chatId)) sendMessage(turn.chatId, turn.message, turn.id);
}

/** Delete the unanswered `turn`, which aborts its request, and move its text to the draft. */
export function cancelTurn(turn) {
  const draft = [turn.message, tabState.drafts[turn.chatId]].filter(Boolean).join("\n");
  setTabEntry("drafts", turn.chatId, draft);
  deleteTurn(turn);
}

/** Abort the requests of turns that any tab has answered or deleted. */
function abortObsoleteRequests() {
  for (const id of Object.keys(tabState.requestedTurns)) {
    if (getRecord(id)?.answer === null) continue;
    controllers.get(id)?.abort();
    setTabEntry("requestedTurns", id, undefined);
  }
}

export function resumeRequests() {
  abortObsoleteRequests();
  addChangeListener(abortObsoleteRequests);
  for (const id of Object.keys(tabState.requestedTurns)) retryTurn(getRecord(id));
}
