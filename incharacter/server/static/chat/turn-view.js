// The elements of a transcript: messages, replies, unanswered turns and edit markers.
import { createElement, getElement } from "./dom.js";
import { createExplanation } from "./explanation-view.js";
import { splitFacts } from "./personas.js";
import { cancelTurn, getRequestError, isInFlight, retryTurn } from "./replies.js";

const MAX_LISTED_CHANGES = 6;

export function createBubble(className, speaker, text) {
  const label = createElement("bdi", { className: "who" }, speaker);
  return createElement("p", { className: `bubble ${className}`, dir: "auto" }, label, text);
}

export function createReply(turn, speaker) {
  const { reply, without_reranking: baseline } = turn.answer;
  const label = `Without re-ranking${baseline === reply ? ": the same" : ""}`;
  const bubbles = [createBubble("bot", speaker, reply), createBubble("plain", label, baseline)];
  const pair = createElement("div", { className: "pair" }, ...bubbles);
  return createElement("div", { className: "reply" }, pair, createExplanation(turn));
}

function createAction(label, action) {
  const onclick = () => {
    action();
    getElement("message").focus(); // the button is about to be removed
  };
  return createElement("button", { className: "quiet small", onclick }, label);
}

export function createUnansweredStatus(turn, speaker) {
  const cancel = createAction("Cancel", () => cancelTurn(turn));
  if (isInFlight(turn)) {
    const status = createElement("span", { className: "typing" }, `${speaker} is replying…`);
    return createElement("div", { className: "unanswered" }, status, cancel);
  }
  const error = getRequestError(turn);
  const status = error
    ? createElement("span", { className: "error", role: "alert" }, error)
    : createElement("span", { className: "hint" }, "No reply yet.");
  const retry = createAction("Retry", () => retryTurn(turn));
  return createElement("div", { className: "unanswered" }, status, retry, cancel);
}

/** Return the marker for the change of facts from the persona `before` to `after`. */
export function createEditMarker(before, after) {
  const [oldFacts, newFacts] = [before, after].map(({ text }) => new Set(splitFacts(text)));
  const changes = [
    ...[...oldFacts.difference(newFacts)].map((fact) => ["del", "Removed: ", fact]),
    ...[...newFacts.difference(oldFacts)].map((fact) => ["ins", "Added: ", fact]),
  ];
  const items = changes
    .slice(0, MAX_LISTED_CHANGES)
    .map(([tag, label, fact]) => createElement("li", {}, label, createElement(tag, { dir: "auto" }, fact)));
  if (changes.length > items.length) items.push(createElement("li", {}, `and ${changes.length - items.length} more`));
  const heading = createElement("strong", {}, "Facts edited.");
  const note = createElement("p", {}, heading, " The bot is no longer held to its replies above.");
  return createElement("div", { className: "edit-marker" }, note, createElement("ul", {}, ...items));
}
