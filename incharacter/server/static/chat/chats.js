// Saved chats. Each turn is its own record, so two tabs can append to one chat.
//   {id, type: "chat", personaId}
//   {id, type: "snapshot", chatId, name, text}: the persona as it was for some turns
//   {id, type: "turn", chatId, snapshotId, createdAt, message, answer}: `answer` may be null
import { getPersona, hasSameFacts, serverPersonas } from "./personas.js";
import { createId, deleteRecords, findRecords, getRecord, putRecords } from "./store.js";

const compareTurns = (a, b) => a.createdAt - b.createdAt || a.id.localeCompare(b.id);

export const listTurns = (chatId) =>
  findRecords((record) => record.type === "turn" && record.chatId === chatId).sort(compareTurns);

export const getSnapshot = (turn) => getRecord(turn.snapshotId) ?? { name: "", text: "" };

/** Return `{id, turns}` for each chat, the most recently used first. */
export function listChats() {
  const turns = findRecords((record) => record.type === "turn").sort(compareTurns);
  return [...Map.groupBy(turns, (turn) => turn.chatId)]
    .map(([id, turns]) => ({ id, turns }))
    .sort((a, b) => compareTurns(b.turns.at(-1), a.turns.at(-1)));
}

/** Return the persona of `chatId`. If that was deleted, return the chat's last snapshot. */
export function getChatPersona(chatId, defaultPersonaId) {
  const lastTurn = listTurns(chatId).at(-1);
  if (!lastTurn) return getPersona(defaultPersonaId) ?? serverPersonas[0];
  return getPersona(getRecord(chatId)?.personaId) ?? getSnapshot(lastTurn);
}

export const setChatPersona = (chatId, personaId) => putRecords({ id: chatId, type: "chat", personaId });

/** Append an unanswered turn to `chatId`. If the turn `id` exists, it moves to the end. */
export function appendTurn(chatId, persona, message, id = createId()) {
  const lastTurn = listTurns(chatId).at(-1);
  let snapshot = lastTurn && getSnapshot(lastTurn);
  const changed = lastTurn ? [] : [{ id: chatId, type: "chat", personaId: persona.id }];
  if (!snapshot || !hasSameFacts(snapshot, persona)) {
    snapshot = { id: createId(), type: "snapshot", chatId, name: persona.name, text: persona.text };
    changed.push(snapshot);
  }
  const createdAt = Math.max(Date.now(), (lastTurn?.createdAt ?? 0) + 1);
  const turn = { id, type: "turn", chatId, snapshotId: snapshot.id, createdAt, message, answer: null };
  putRecords(...changed, turn);
  return turn;
}

export function deleteTurn(turn) {
  if (listTurns(turn.chatId).length > 1) deleteRecords([turn]);
  else deleteChat(turn.chatId);
}

export const deleteChat = (chatId) =>
  deleteRecords(findRecords((record) => record.id === chatId || record.chatId === chatId));

/** Split `turns` at each edit of the facts, into `{snapshot, turns}` segments. */
export function splitAtEdits(turns) {
  const segments = [];
  for (const turn of turns) {
    const snapshot = getSnapshot(turn);
    if (!segments.length || !hasSameFacts(segments.at(-1).snapshot, snapshot)) segments.push({ snapshot, turns: [] });
    segments.at(-1).turns.push(turn);
  }
  return segments;
}

export const formatMessages = (turn) => [
  { role: "user", content: turn.message },
  ...(turn.answer ? [{ role: "assistant", content: turn.answer.reply }] : []),
];

/**
 * Return the `history` of the request for the unanswered `turn`.
 *
 * It has every answered message, but only the replies since the last edit of the facts. An older
 * reply therefore cannot block an edited fact, whatever score the checker would give the pair.
 */
export function buildHistory(turn) {
  const answered = listTurns(turn.chatId).filter((other) => other.answer);
  return splitAtEdits([...answered, turn]).flatMap(({ turns }, index, segments) =>
    turns.flatMap(formatMessages).filter(({ role }) => role === "user" || index === segments.length - 1),
  );
}
