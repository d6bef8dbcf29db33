// "Why?" under a reply: its source, and the candidates that it was chosen from.
import { createElement } from "./dom.js";
import { setTabEntry, tabState } from "./tab-state.js";

const SOURCES = {
  bank: "The reply was picked from the bank, a collection of ready-written replies.",
  persona: "The reply states one of the persona's own facts.",
  generator: "A language model wrote this reply, from the facts and the chat so far.",
  safe: "A stock reply that claims nothing, used when no candidate both fits and is consistent.",
  care: "A fixed reply for someone in distress, or who sincerely asks whether this is a real person.",
};
const COLUMNS = {
  Candidate: "A reply that the bot considered.",
  Fit: "How well it answers your message. Higher is better, and it can be negative.",
  Contradiction: "How likely it is to contradict a fact or an earlier reply, from 0 to 1.",
  Final: "The fit, less a penalty for contradiction. The best one that is not blocked is said.",
};
const MARKS = {
  blocked: "It contradicts a fact or an earlier reply, so it is never said.",
  "no fit": "Its fit is too low for it to be said.",
  "–": "It was not checked, because it could not have won.",
};

const MIN_VISIBLE_ROWS = 3;

const createTag = (text) => createElement("span", { className: "tag" }, text);

function createCandidateRow({ text, outcome, evidence, score, contradiction, final_score }) {
  const heading = createElement("th", { scope: "row" });
  if (outcome) heading.append(createTag(outcome), " ");
  heading.append(createElement("bdi", {}, text));
  if (evidence) heading.append(createElement("span", { className: "evidence" }, `Contradicts: ${evidence}`));
  const cells = [score, contradiction, final_score].map((value) => createElement("td", {}, value?.toFixed(2) ?? "–"));
  return createElement("tr", { className: outcome.replace(" ", "-") }, heading, ...cells);
}

function createTable(candidates) {
  const headings = Object.keys(COLUMNS).map((name) => createElement("th", { scope: "col" }, name));
  const head = createElement("thead", {}, createElement("tr", {}, ...headings));
  return createElement("table", {}, head, createElement("tbody", {}, ...candidates.map(createCandidateRow)));
}

/** Hide the low-ranked, unchecked `candidates` in `table`. Return a button that shows them, if any. */
function collapseRows(table, candidates) {
  const isMinor = (index) => index >= MIN_VISIBLE_ROWS && candidates[index].contradiction === null;
  const rows = [...table.tBodies[0].rows].filter((row, index) => isMinor(index) && row.className !== "said");
  const button = createElement("button", { className: "more" });
  const setExpanded = (isExpanded) => {
    for (const row of rows) row.hidden = !isExpanded;
    button.textContent = isExpanded ? "Show fewer" : `Show ${rows.length} more`;
  };
  button.onclick = () => setExpanded(rows[0].hidden);
  setExpanded(false);
  return rows.length ? [button] : [];
}

function createLegend(candidates) {
  const usedMarks = new Set(candidates.flatMap((c) => [c.outcome, c.contradiction === null && "–"]));
  const entries = [...Object.entries(COLUMNS), ...Object.entries(MARKS).filter(([mark]) => usedMarks.has(mark))];
  const items = entries.flatMap(([term, meaning]) => [createElement("dt", {}, term), createElement("dd", {}, meaning)]);
  return createElement("dl", { className: "legend" }, ...items);
}

function createContent(answer) {
  // A reply that an earlier version of the page saved has `reason`, but no `source`.
  const source = answer.source ?? (answer.fallback ? "safe" : answer.reason.match(/the (\w+)\.$/)?.[1]);
  const description = SOURCES[source] ? [createTag(source), " ", SOURCES[source]] : [answer.reason];
  const content = [createElement("p", { className: "source" }, ...description)];
  if (source === "safe") content.push(createElement("p", {}, answer.reason));
  if (answer.candidates.length) {
    const table = createTable(answer.candidates);
    content.push(table, ...collapseRows(table, answer.candidates), createLegend(answer.candidates));
  }
  return createElement("div", { className: "why-content" }, ...content);
}

export function createExplanation({ id, answer }) {
  const blockedCount = answer.blocked.length;
  const summary = createElement("summary", {}, blockedCount ? `Why? ${blockedCount} blocked` : "Why?");
  const details = createElement("details", { className: "why" }, summary);
  let content = null; // created on demand, since a long chat has thousands of rows
  const renderContent = () => (content ??= details.appendChild(createContent(answer)));
  if (tabState.expandedTurns[id]) {
    renderContent();
    details.open = true;
  }
  details.ontoggle = () => {
    if (details.open === Boolean(tabState.expandedTurns[id])) return;
    setTabEntry("expandedTurns", id, details.open || undefined);
    renderContent();
    if (details.open) details.scrollIntoView({ block: "nearest" });
  };
  return details;
}
