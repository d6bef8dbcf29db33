"""Input format 1: the persona as first-person claims. Stock NLI models read this one too."""

import re
from dataclasses import dataclass
from functools import lru_cache

from incharacter.core.dialogue import Persona
from incharacter.core.text import (
    is_question,
    normalize_text,
    split_passages,
    split_sentences,
    split_words,
    strip_think_block,
)
from incharacter.nli.statements import Pair, Statement

_PASSAGE_CHARACTERS = 220
_MESSAGE_WORDS = 24
_FIRST_PERSON_START = re.compile(r"\b(?:I|my|we|our)\b", re.I)


@dataclass(frozen=True)
class ClaimFormat:
    """An `InputFormat`. With `includes_messages`, an answer is prefixed with its question."""

    includes_messages: bool
    reads_updates: bool = False

    @staticmethod
    @lru_cache(maxsize=256)
    def split_persona(persona: Persona) -> tuple[Statement, ...]:
        return tuple(
            statement._replace(is_profile=True, fact=claim.fact)
            for claim in persona.claims
            for statement in ClaimFormat.split_turn(claim.text, "")
        )

    @staticmethod
    @lru_cache(maxsize=32_768)  # each earlier turn is split again for every later one
    def split_turn(text: str, message: str, context: str = "") -> tuple[Statement, ...]:
        passages = split_passages(strip_think_block(text), _PASSAGE_CHARACTERS)
        return tuple(
            Statement(passage, "" if index or context else _select_question(passage, message))
            for index, passage in enumerate(passages)
            if split_words(passage)
        )

    def render_pair(self, pair: Pair, name: str) -> tuple[str, str]:
        premise, hypothesis = (
            self.render_for_gate(statement if self.includes_messages else Statement(statement.text))
            for statement in pair
        )
        return premise, hypothesis

    def render_for_gate(self, statement: Statement) -> str:
        text = normalize_text(statement.text)
        return f"[{statement.message}] {text}" if statement.message else text


def _select_question(passage: str, message: str) -> str:
    """Return the sentence of `message` that `passage` answers, or "" if `passage` needs none."""
    answers, sentences = (split_sentences(normalize_text(text)) for text in (passage, message))
    if not answers or not sentences:
        return ""
    if len(split_words(answers[0])) > 8 and _FIRST_PERSON_START.match(answers[0]):
        return ""
    question_indices = [index for index, sentence in enumerate(sentences) if is_question(sentence)]
    if not question_indices and len(split_words(answers[0].partition(",")[0])) > 3:
        return ""
    end = question_indices[-1] + 1 if question_indices else len(sentences)
    # A short question, such as "And you?", depends on the sentence before it.
    start = end - 2 if len(split_words(sentences[end - 1])) <= 3 else end - 1
    words = " ".join(sentences[max(start, 0) : end]).split()
    return " ".join(words[-_MESSAGE_WORDS:])[-_PASSAGE_CHARACTERS:]
