// The persona list and the editor of the facts.
import { listTurns, setChatPersona } from "./chats.js";
import { createElement, createKeyedRenderer, getElement } from "./dom.js";
import { addChangeListener } from "./events.js";
import { markEdited } from "./facts-view.js";
import { getCurrentPersona, openNewChat } from "./navigation.js";
import { createPersona, getDisplayName, isOwnPersona, listOwnPersonas, serverPersonas } from "./personas.js";
import { deleteRecords, putRecords } from "./store.js";
import { tabState, updateTabState } from "./tab-state.js";

const [select, editor] = [getElement("persona"), getElement("facts")];
const renderGroups = createKeyedRenderer(select);

/** Return `[label, id]` pairs for `personas`. A repeated name gets a number. */
function listOptions(personas, suffix) {
  const counts = new Map();
  return personas.map((persona) => {
    const name = getDisplayName(persona);
    counts.set(name, (counts.get(name) ?? 0) + 1);
    return [`${name}${counts.get(name) > 1 ? ` ${counts.get(name)}` : ""}${suffix}`, persona.id];
  });
}

function renderPersona() {
  const persona = getCurrentPersona();
  const groups = Object.entries({
    "Built in": listOptions(serverPersonas, ""),
    "Your personas": listOptions(listOwnPersonas(), " (yours)"),
    "This chat only": listOptions(persona.type === "snapshot" ? [persona] : [], " (deleted)"),
  }).filter(([, options]) => options.length);
  const createGroup = ([label, options]) =>
    createElement("optgroup", { label }, ...options.map((option) => new Option(...option)));
  renderGroups(groups.map((group) => [JSON.stringify(group), () => createGroup(group)]));
  select.value = persona.id;
  if (editor.value !== persona.text) editor.value = persona.text;
  getElement("delete-persona").hidden = !isOwnPersona(persona);
}

/** Save the editor's text. The first edit of a persona that is not the user's makes a copy. */
function saveFacts() {
  let persona = getCurrentPersona();
  if (isOwnPersona(persona)) {
    putRecords({ ...persona, text: editor.value });
  } else {
    persona = createPersona({ name: persona.name, text: editor.value });
    if (listTurns(tabState.chatId).length) setChatPersona(tabState.chatId, persona.id);
    updateTabState({ personaId: persona.id });
  }
  markEdited(persona.id);
}

function deletePersona() {
  const persona = getCurrentPersona();
  if (!confirm(`Delete the persona “${getDisplayName(persona)}”? Its chats are kept. This cannot be undone.`)) return;
  deleteRecords([persona]);
  select.focus();
}

export function initPersonaPanel() {
  select.onchange = () => openNewChat(select.value);
  editor.oninput = saveFacts;
  getElement("delete-persona").onclick = deletePersona;
  getElement("new-persona").onclick = () => {
    const blank = listOwnPersonas().find((persona) => !persona.text);
    openNewChat((blank ?? createPersona({})).id);
    editor.focus();
  };
  addChangeListener(renderPersona);
}
