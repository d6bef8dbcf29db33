// The server's personas, and the user's own.
// An own persona is a record {id, type: "persona", createdAt, name, text, card?}.
// `card` is {text, value}: the facts as imported, and the file's content as a request's `persona`.
import { config } from "./config.js";
import { createId, findRecords, getRecord, putRecords } from "./store.js";

export const serverPersonas = config.personas;

export const isOwnPersona = (persona) => persona.type === "persona";

export const listOwnPersonas = () => findRecords(isOwnPersona).sort((a, b) => a.createdAt - b.createdAt);

export const getPersona = (id) => serverPersonas.find((persona) => persona.id === id) ?? getRecord(id);

export const getDisplayName = (persona) => persona.name || "Unnamed";

export const splitFacts = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);

export const hasSameFacts = (a, b) =>
  a.text === b.text || splitFacts(a.text).join("\n") === splitFacts(b.text).join("\n");

export function createPersona(fields) {
  const persona = { id: createId(), type: "persona", createdAt: Date.now(), name: "", text: "", ...fields };
  putRecords(persona);
  return persona;
}

/** Return `text` as the API's `persona`. A list of facts may be longer than one text. */
export const formatFacts = (text) => (text.length > config.maxTextCharacters ? splitFacts(text) : text);

/** Return the `persona` field of a request. An unedited card keeps its structure. */
export function getRequestValue(persona) {
  if (persona.id === "server") return null;
  return persona.card && hasSameFacts(persona, persona.card) ? persona.card.value : formatFacts(persona.text);
}
