// What the server's parser reads from the current persona, and what it leaves out.
import { fetchFacts } from "./api.js";
import { createElement, formatCount, getElement } from "./dom.js";
import { addChangeListener, notifyChange } from "./events.js";
import { getCurrentPersona } from "./navigation.js";
import { getRequestValue, isOwnPersona } from "./personas.js";
import { putRecords } from "./store.js";

const DEBOUNCE_MS = 300;
const [details, summary, body] = ["parsed", "parsed-summary", "parsed-body"].map(getElement);
const editedIds = new Set();
let shown = null; // the persona that the view shows, or is requesting
let controller = null;

/** Let this tab update the name of persona `id`. Another tab's write could undo a keystroke. */
export const markEdited = (id) => editedIds.add(id);

function createList(label, items) {
  if (!items.length) return [];
  const children = items.map((parts) => createElement("li", { dir: "auto" }, ...parts));
  return [createElement("h3", {}, label), createElement("ul", { ariaLabel: label }, ...children)];
}

function showFacts({ facts, omitted }) {
  summary.textContent = `${formatCount(facts.length, "fact")} read, ${omitted.length || "nothing"} left out`;
  const formatOmission = ({ text, reason }) => [text, createElement("span", { className: "reason" }, reason)];
  body.replaceChildren(
    ...createList("Left out", omitted.map(formatOmission)),
    ...createList("Read as facts", facts.map((fact) => [fact])),
  );
}

async function requestFacts(persona, signal) {
  if (signal.aborted) return;
  try {
    const parsed = await fetchFacts(getRequestValue(persona) ?? persona.text, signal);
    if (signal.aborted) return;
    showFacts(parsed);
    const current = getCurrentPersona();
    const mayRename = isOwnPersona(current) && (editedIds.has(current.id) || !current.name);
    if (mayRename && current.name !== parsed.name) putRecords({ ...current, name: parsed.name });
  } catch (error) {
    if (signal.aborted) return;
    summary.textContent = "The facts could not be read";
    body.replaceChildren(createElement("p", { className: "error" }, error.message));
  }
}

function renderFacts() {
  const persona = getCurrentPersona();
  if (shown?.id === persona.id && shown.text === persona.text) return;
  const delay = shown?.id === persona.id ? DEBOUNCE_MS : 0;
  if (!delay) {
    summary.textContent = "Reading the facts…";
    body.replaceChildren();
  }
  shown = persona;
  details.hidden = !persona.text.trim();
  controller?.abort();
  controller = new AbortController();
  if (!details.hidden) setTimeout(requestFacts, delay, persona, controller.signal);
}

export function initFactsView() {
  getElement("key")?.addEventListener("change", () => {
    shown = null;
    notifyChange();
  });
  addChangeListener(renderFacts);
}
