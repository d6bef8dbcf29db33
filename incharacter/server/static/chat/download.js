// Downloads a chat as JSON Lines, in the format of the terminal's saved chats.
import { formatMessages, listTurns, splitAtEdits } from "./chats.js";
import { createElement } from "./dom.js";
import { formatFacts } from "./personas.js";

const SAVED_FORMAT = 1;
const URL_LIFETIME_MS = 60_000;

/** Each version of the facts is one line, so an audit checks a reply against its own version. */
export function downloadChat(chatId) {
  const segments = splitAtEdits(listTurns(chatId));
  const lines = segments.map(({ snapshot, turns }) => {
    const [persona, messages] = [formatFacts(snapshot.text), turns.flatMap(formatMessages)];
    return `${JSON.stringify({ format: SAVED_FORMAT, persona, messages })}\n`;
  });
  const { snapshot, turns } = segments[0];
  const nameWords = snapshot.name.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const date = new Date(turns[0].createdAt).toISOString().slice(0, 10);
  const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  createElement("a", { href, download: `${["chat", ...nameWords, date].join("-")}.jsonl` }).click();
  setTimeout(() => URL.revokeObjectURL(href), URL_LIFETIME_MS);
}
