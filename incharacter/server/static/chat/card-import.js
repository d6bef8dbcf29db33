// Imports character cards that the user picks, or drops on the page.
import { uploadPersonaFile } from "./api.js";
import { getElement, setError } from "./dom.js";
import { openNewChat, showView } from "./navigation.js";
import { createPersona, listOwnPersonas } from "./personas.js";

const [picker, overlay, status] = ["card-file", "drop-overlay", "import-status"].map(getElement);

async function importFile(file) {
  const { name, text, persona: value } = await uploadPersonaFile(file);
  const isDuplicate = (persona) => persona.text === text && JSON.stringify(persona.card?.value) === JSON.stringify(value);
  const persona =
    listOwnPersonas().find(isDuplicate) ??
    createPersona({ name: name || file.name.replace(/\.\w+$/, ""), text, card: { text, value } });
  openNewChat(persona.id);
  getElement("parsed").open = true;
}

async function importFiles(files) {
  const errors = [];
  setError("import-error", "");
  showView("persona");
  for (const file of files) {
    status.textContent = `Reading ${file.name}…`;
    await importFile(file).catch((error) => errors.push(error.message));
  }
  status.textContent = "";
  setError("import-error", errors.join("\n"));
}

const hasFiles = (event) => event.dataTransfer.types.includes("Files");

export function initCardImport() {
  getElement("import-card").onclick = () => picker.click();
  picker.onchange = () => {
    importFiles([...picker.files]);
    picker.value = ""; // so that picking the same file again fires `change`
  };
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    overlay.hidden = false;
  });
  overlay.ondragleave = overlay.onclick = () => (overlay.hidden = true);
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    overlay.hidden = true;
    importFiles([...event.dataTransfer.files]);
  });
}
