"""The retry policy for one reply. The agent, the proxy and `Guard.run` all drive this class."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile, takewhile

from incharacter.core.dialogue import Turn, Verdict
from incharacter.core.text import (
    THINK_START,
    get_complete_prefix_length,
    get_think_block_length,
    has_unclosed_think_block,
    split_words,
    starts_as_json,
    strip_think_block,
)
from incharacter.generation.generator import Messages
from incharacter.guard import editing
from incharacter.guard.policy import GuardPolicy, GuardResult, Outcome, add_unchecked_reason
from incharacter.guard.reminder import add_reminder, build_reminder, echoes_reminder
from incharacter.nli.checker import NO_PREMISES, Case, Checker
from incharacter.nli.safety import SafetyClassifier, SafetyKind
from incharacter.prompts import Prompt

_NO_TEXT = "the reply has no text to check"
_WROTE_USER_TURN = "the reply went on to write the user's turn"
_MAX_REMOVED_SENTENCES = 8
_MIN_KEPT_WORDS, _MIN_KEPT_FRACTION = 4, 0.3
_MAX_REMINDED_SENTENCES = 3
_MAX_MESSAGE_TURNS = 3


def get_unchecked_reason(prompt: Prompt) -> str | None:
    """Return why no reply to `prompt` can be checked, or None."""
    has_premises = prompt.persona.facts or any(turn.speaker == "bot" for turn in prompt.history)
    return prompt.unchecked_reason or (None if has_premises else NO_PREMISES)


class GuardSession:
    """Decides what to send for one reply to `prompt`. Its methods block, and do no I/O.

    Call `review`. While that or `review_retry` returns None, request another reply with
    `build_retry_messages`, and pass it to `review_retry`. If a request fails, call `fall_back`.
    """

    def __init__(
        self, checker: Checker, safety: SafetyClassifier, policy: GuardPolicy, prompt: Prompt
    ) -> None:
        self.policy, self.prompt, self.retry_count = policy, prompt, 0
        self._checker, self._safety = checker, safety
        self.unchecked_reason = get_unchecked_reason(prompt)
        # The prefill's complete sentences are context, and its last words start the first one.
        prefill = strip_think_block(prompt.prefill)
        length = get_complete_prefix_length(f"{prefill} x")
        self.prefill_context, self.prefill_fragment = prefill[:length], prefill[length:]
        if has_unclosed_think_block(prompt.prefill):
            self.prefill_fragment = THINK_START
        self._sent_text, self._accepts_fallback, self._is_json = "", True, prompt.expects_json
        self._evidence: list[str] = []
        self._result = GuardResult("", Outcome.PASSED, None, "", Verdict(0, False))

    def check_part(self, text: str, context: str, preceding_passage_count: int = 0) -> Verdict:
        """Return the verdict on `text`, which follows `context` in the reply."""
        case = Case(text, self.prompt.persona, self.prompt.history)
        return self._checker.check_part(case, context, preceding_passage_count)

    def review(
        self,
        text: str,
        sent_length: int = 0,
        can_retry: bool = True,
        calls_tools: bool = False,
        is_refusal: bool = False,
    ) -> GuardResult | None:
        """Return the result for the first reply, `text`, or None if it needs a retry.

        Args:
            text: The whole reply, without the prefill.
            sent_length: The length of the prefix that the user has seen, which cannot change.
            can_retry: False if the caller cannot request another reply.
            calls_tools: Whether the reply also calls tools, which a retry would lose.
            is_refusal: Whether the model's API marks the reply as refused or filtered.
        """
        self._sent_text = text[:sent_length]
        if self._sent_text.strip():  # reasoning that has begun must end, and only once
            self._sent_text = text[: max(sent_length, get_think_block_length(text))]
        self._is_json |= starts_as_json(strip_think_block(self.prompt.prefill + text))
        reply = self._cut_user_turn(text)
        verdict = self._check(reply)
        self._result = GuardResult(text, Outcome.PASSED, None, text, verdict)
        if not verdict.flagged and reply == text:
            return self._finish(text, Outcome.PASSED, None, verdict.reason)
        if exemption := self._find_exemption(text, is_refusal):
            return self._finish(text, Outcome.PASSED, exemption, verdict.reason)
        if self.policy.report_only:
            reason = None if verdict.flagged else _WROTE_USER_TURN
            return self._finish(text, Outcome.FLAGGED, reason, verdict.reason)
        if not verdict.flagged:
            return self._finish(reply, Outcome.TRIMMED, _WROTE_USER_TURN, verdict.reason)
        if self._sent_text and not self._check_unsent(reply, verdict).flagged:
            return self._finish(reply, Outcome.FLAGGED, "the flagged sentence was already sent")
        self._accepts_fallback = not (calls_tools or self.prompt.prefill.strip())
        return self._request_retry(verdict) if can_retry and not calls_tools else self.fall_back()

    def build_reminder(self) -> str:
        """Return the instruction for the next retry."""
        evidence = self._evidence[:_MAX_REMINDED_SENTENCES]
        return build_reminder(evidence, self.retry_count, bool(self.get_visible_sent_text()))

    def get_visible_sent_text(self) -> str:
        """Return the text that a retry must continue. It is empty if the retry starts afresh."""
        text = strip_think_block(self._sent_text).rstrip()
        return text if self.prompt.prefill else text.lstrip()

    def build_retry_messages(self, messages: Messages) -> Messages:
        """Return the request's `messages`, changed for the next retry."""
        return add_reminder(messages, self.build_reminder(), self.get_visible_sent_text())

    def review_retry(self, text: str) -> GuardResult | None:
        """Return the result, given the retry's `text`, or None if it needs another retry."""
        visible_text = strip_think_block(text)
        if self.get_visible_sent_text():
            unsent_text = self._result.original[len(self._sent_text) :]
            separator = unsent_text.removesuffix(unsent_text.lstrip()) or " "
            whole_text = editing.join_continuation(self._sent_text, separator, visible_text)
        else:
            whole_text = self._sent_text + (visible_text if self._sent_text.strip() else text)
        reply = self._cut_user_turn(whole_text)
        new_text = strip_think_block(reply[len(self._sent_text) :])
        if not split_words(new_text):
            return self._request_retry(None)
        verdict = self._check_unsent(reply, self._check(reply))
        breaks_format = self._is_json and not starts_as_json(self.prompt.prefill + new_text)
        is_unusable = breaks_format or echoes_reminder(new_text)
        if not (verdict.flagged or is_unusable):
            return self._finish(reply, Outcome.RETRIED, None, verdict.reason)
        if exemption := self._find_exemption(whole_text):
            if is_unusable:
                return self.fall_back()
            return self._finish(whole_text, Outcome.RETRIED, exemption, verdict.reason)
        return self._request_retry(verdict)

    def fall_back(self) -> GuardResult:
        """Return the last resort. Its text is empty where no prose can stand in."""
        original = self._cut_user_turn(self._result.original)
        if self.get_visible_sent_text():
            text = editing.close_delimiters(self._sent_text)
        elif self._is_json or not (text := self._remove_flagged_sentences(original)):
            fallback = self.policy.fallback if self._accepts_fallback and not self._is_json else ""
            return self._finish(self._sent_text + fallback, Outcome.REPLACED, None)
        return self._finish(text, Outcome.REPLACED, None, self._check(text).reason)

    def _request_retry(self, verdict: Verdict | None) -> GuardResult | None:
        if self.retry_count >= self.policy.retries:
            return self.fall_back()
        if verdict and verdict.evidence and verdict.evidence not in self._evidence:
            self._evidence.append(verdict.evidence)
        self.retry_count += 1
        return None

    def _finish(
        self, text: str, outcome: Outcome, reason: str | None, unchecked_reason: str | None = None
    ) -> GuardResult:
        outcome, reason = add_unchecked_reason(outcome, reason, unchecked_reason)
        return replace(
            self._result, text=text, outcome=outcome, reason=reason, retry_count=self.retry_count
        )

    def _check(self, text: str) -> Verdict:
        if reason := self.unchecked_reason:
            return Verdict(0, False, reason=reason)
        text = self.prefill_fragment + text
        verdict = self.check_part(text, self.prefill_context)
        if verdict.reason or self._checker.count_passages(Case(text, self.prompt.persona, ())):
            return verdict
        return replace(verdict, reason=_NO_TEXT)

    def _check_unsent(self, text: str, verdict: Verdict) -> Verdict:
        """Return `verdict` on `text` or, if it flags a sentence that was sent, one on the rest."""
        sent_text = self.get_visible_sent_text()
        if verdict.sentence and editing.find_sentence(sent_text, verdict.sentence):
            return self.check_part(text[len(self._sent_text) :], sent_text)
        return verdict

    def _find_exemption(self, text: str, is_refusal: bool = False) -> str | None:
        message, reply = _join_last_messages(self.prompt.history), self.prefill_fragment + text
        kind = SafetyKind.REFUSAL if is_refusal else self._safety.classify(message, reply)
        return f"exempt: {kind}" if kind else None

    def _cut_user_turn(self, text: str) -> str:
        if self.unchecked_reason or self._is_json:
            return text
        start = get_think_block_length(text)
        bot_names = (self.prompt.persona.name, *self.prompt.other_names)
        offset = editing.find_user_turn(text[start:], self.prompt.partner_names, bot_names)
        if offset is None:
            return text
        end = max(start + offset, len(self._sent_text))
        return text[:start] + editing.close_delimiters(text[start:end])

    def _remove_flagged_sentences(self, original: str) -> str:
        """Return `original` without its flagged sentences, or "" if too little is left."""
        start = get_think_block_length(original) or len(self._sent_text)
        text = original[start:]
        min_word_count = max(_MIN_KEPT_WORDS, _MIN_KEPT_FRACTION * len(split_words(text)))
        for _ in range(_MAX_REMOVED_SENTENCES + 1):
            if len(split_words(text)) < min_word_count:
                break
            if (sentence := self._check(original[:start] + text).sentence) is None:
                return original[:start] + editing.drop_dangling_end(text)
            if not (span := editing.find_sentence(text, sentence)):
                break  # the sentence starts in the prefill
            text = editing.remove_span(text, *editing.widen_span(text, *span))
        return ""


def _join_last_messages(history: Sequence[Turn]) -> str:
    """Return the user's latest messages in a row, even if a tool call has followed them."""
    turns = dropwhile(lambda turn: turn.speaker == "bot", reversed(history))
    texts = [turn.text for turn in takewhile(lambda turn: turn.speaker == "partner", turns)]
    return "\n".join(reversed(texts[:_MAX_MESSAGE_TURNS]))
