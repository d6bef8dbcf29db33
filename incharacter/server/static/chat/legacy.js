// Imports the single chat that an earlier version of the page kept in sessionStorage.
import { openChat } from "./navigation.js";
import { hasSameFacts, serverPersonas } from "./personas.js";
import { createId, putRecords } from "./store.js";
import { readSessionItem, tabState, updateTabState } from "./tab-state.js";

const STORAGE_KEY = "chat"; // {turns: [{message, answer}], persona, facts}

export async function importLegacyChat() {
  const legacy = readSessionItem(STORAGE_KEY);
  if (!Array.isArray(legacy?.turns) || typeof legacy.facts !== "string") return;
  // The ids derive from `chatId`, so a repeated import after a failed save adds no duplicate.
  const chatId = tabState.legacyChatId ?? createId();
  const [text, now] = [legacy.facts, Date.now()];
  const known = serverPersonas.find((persona) => hasSameFacts(persona, { text }));
  const persona = known ?? { id: `${chatId}:persona`, type: "persona", createdAt: now, name: "", text };
  const snapshot = { id: `${chatId}:snapshot`, type: "snapshot", chatId, name: persona.name, text };
  const turns = legacy.turns
    .filter((turn) => typeof turn?.message === "string" && Array.isArray(turn.answer?.candidates))
    .map(({ message, answer }, index, { length }) => {
      const createdAt = now - length + index;
      return { id: `${chatId}:${index}`, type: "turn", chatId, snapshotId: snapshot.id, createdAt, message, answer };
    });
  const chatRecords = turns.length ? [{ id: chatId, type: "chat", personaId: persona.id }, snapshot, ...turns] : [];
  const saving = putRecords(...(known ? [] : [persona]), ...chatRecords);
  updateTabState({ legacyChatId: chatId, personaId: persona.id });
  openChat(chatId);
  if (await saving) sessionStorage.removeItem(STORAGE_KEY);
}
