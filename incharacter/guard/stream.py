"""Decide how much of a streamed reply may be sent before the rest has arrived."""

import re

from incharacter.core.text import (
    THINK_END,
    THINK_START,
    get_complete_prefix_length,
    get_last_words,
    get_think_block_length,
    split_passages,
    starts_as_json,
)
from incharacter.guard.editing import drop_dangling_end, has_user_label
from incharacter.guard.session import GuardSession
from incharacter.nli.profile_format import CONTEXT_WORDS, PASSAGE_CHARACTERS, SENTENCE_CHARACTERS

_FENCE_LINE = re.compile(r"^[ \t]*```.*", re.M)
_RESCANNED_CHARACTERS = 8  # a sentence break is certain only once the next sentence starts


class StreamGate:
    """Approves a stream's text in the checker's own passages, and reads each passage once.

    After a flag it approves nothing more. `session` then judges the whole reply, which may still
    pass: a long reply has a higher threshold, and its end may show that it is exempt.
    """

    def __init__(self, session: GuardSession) -> None:
        self._session = session
        self._is_open = bool(session.policy.report_only or session.unchecked_reason)
        self._is_held_whole = session.policy.hold or session.prompt.expects_json
        self._parts: list[str] = []
        self.length = self.approved_length = 0
        self._tail, self._has_think_end = "", False
        self._start_window(session.prefill_fragment, session.prefill_context)

    def _start_window(self, text: str, context: str) -> None:
        self._window, self._context, self._open_fence = text, context, ""
        self._passage_count = 0
        self._is_blocked = self._has_new_sentence = False
        self._is_reasoning = text == THINK_START

    def get_text(self) -> str:
        """Return all the text so far."""
        return "".join(self._parts)

    def append(self, text: str) -> bool:
        """Add `text`, and return whether `check` is due. The time is linear in `text`'s length."""
        self._parts.append(text)
        self.length += len(text)
        if self._is_open:
            self.approved_length = self.length
        if self._is_open or self._is_held_whole or not text:
            return False
        if not self._has_think_end:
            _, marker, rest = (self._tail + text).partition(THINK_END)
            self._tail = (self._tail + text)[1 - len(THINK_END) :]
            self._has_think_end = bool(marker)
            if marker and get_think_block_length(self._session.prefill_fragment + self.get_text()):
                self.approved_length = self.length - len(rest)
                self._start_window("", "")
                text = rest
        if self._is_reasoning:
            self.approved_length = self.length
        return not (self._is_reasoning or self._is_blocked) and self._extend_window(text)

    def check(self) -> None:
        """Check the complete sentences that are due, and advance `approved_length` if they pass."""
        window, self._has_new_sentence = self._window, False
        complete_length = get_complete_prefix_length(window)
        passages = split_passages(window, PASSAGE_CHARACTERS, SENTENCE_CHARACTERS)
        # Only the last passage can still grow. Before the second begins, each sentence is checked.
        is_final = len(window) >= PASSAGE_CHARACTERS
        end = complete_length
        if len(passages) > 1:
            last_passage_start = _find_suffix_start(window, passages[-1])
            end = min(last_passage_start, complete_length)
            self._has_new_sentence = end < complete_length
        text = self._open_fence + window[:end]
        self._is_blocked = (
            (not self._passage_count and starts_as_json(self._context + window))
            or THINK_END in window
            or has_user_label(text, self._session.prompt.partner_names)
            or self._session.check_part(text, self._context, self._passage_count).flagged
        )
        if self._is_blocked:
            return
        # A reply that is cut after the approved text must not end on half a sentence or a colon.
        next_start = len(window) - len(window[end:].lstrip())
        sentences = window[: get_complete_prefix_length(window[: next_start + 1])]
        if approved := drop_dangling_end(sentences):
            self.approved_length = self.length - len(window) + len(approved)
        if is_final:
            self._window = window[end:]
            self._context = get_last_words(f"{self._context} {text}", CONTEXT_WORDS)
            self._passage_count += max(len(passages) - 1, 1)
            fences = _FENCE_LINE.findall(text)
            self._open_fence = f"{fences[-1]}\n" if len(fences) % 2 else ""

    def _extend_window(self, text: str) -> bool:
        scan_start = max(len(self._window) - _RESCANNED_CHARACTERS, 0)
        scanned_break = get_complete_prefix_length(self._window, scan_start)
        self._window += text
        if not text.strip():
            return False
        is_first_passage = not self._passage_count
        if is_first_passage and not self._has_think_end:
            self._is_reasoning = self._window[:PASSAGE_CHARACTERS].lstrip().startswith(THINK_START)
        self._has_new_sentence |= (
            get_complete_prefix_length(self._window, scan_start) > scanned_break
        )
        is_due = is_first_passage or len(self._window) >= PASSAGE_CHARACTERS
        return is_due and self._has_new_sentence and not self._is_reasoning


def _find_suffix_start(text: str, suffix: str) -> int:
    """Return where `suffix`, with the whitespace before it, starts. Its own spacing may differ."""
    character_count = len("".join(suffix.split()))
    match = re.match(rf"(?:\s*\S){{{character_count}}}", text[::-1])
    return len(text[: len(text) - match.end()].rstrip()) if match else 0
