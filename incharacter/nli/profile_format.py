"""Input format 2: each sentence as its author wrote it, with its context and the speaker's name."""

import re
from collections.abc import Iterator
from functools import lru_cache

from pydantic_core import from_json

from incharacter.core.dialogue import Persona
from incharacter.core.text import (
    get_last_words,
    normalize_text,
    split_passages,
    split_words,
    starts_as_json,
    strip_json_fence,
    strip_think_block,
)
from incharacter.nli.statements import Pair, Statement

PASSAGE_CHARACTERS, SENTENCE_CHARACTERS = 140, 400
CONTEXT_WORDS, _PREMISE_CONTEXT_WORDS = 24, 12
_NAME_WORDS, _MIN_SENTENCE_WORDS = 6, 3
_CODE_BLOCK = re.compile(
    r"^[ \t]*```(?!(?:text|txt|markdown|md)\b)\w.*?(?:^[ \t]*```|\Z)", re.M | re.S
)


class ProfileFormat:
    """An `InputFormat`."""

    reads_updates = True

    @staticmethod
    @lru_cache(maxsize=256)
    def split_persona(persona: Persona) -> tuple[Statement, ...]:
        return tuple(
            Statement(text, context=sentence.context, is_profile=True)
            for sentence in persona.sentences
            for text in split_passages(sentence.text, SENTENCE_CHARACTERS)
        )

    @staticmethod
    @lru_cache(maxsize=32_768)  # each earlier turn is split again for every later one
    def split_turn(text: str, message: str, context: str = "") -> tuple[Statement, ...]:
        prose = _CODE_BLOCK.sub("", _flatten_json(strip_think_block(text)))
        statements: list[Statement] = []
        context = get_last_words(context, CONTEXT_WORDS)
        for passage in split_passages(prose, PASSAGE_CHARACTERS, SENTENCE_CHARACTERS):
            if split_words(passage):
                question = "" if context else get_last_words(message, CONTEXT_WORDS)
                statements.append(Statement(passage, question, context))
                context = get_last_words(f"{context} {passage}", CONTEXT_WORDS)
        return tuple(statements)

    def render_pair(self, pair: Pair, name: str) -> tuple[str, str]:
        premise, hypothesis = pair
        name = get_last_words(name, _NAME_WORDS)
        if premise.is_profile:
            tag = f"{name}'s profile: " if name else "Profile: "
            text = tag + _render_statement(premise, CONTEXT_WORDS)
        else:
            tag = f"{name} said: " if name else ""
            text = tag + _render_statement(premise, _PREMISE_CONTEXT_WORDS)
        if premise.update:
            text += f" Later: {_render_statement(premise.update, _PREMISE_CONTEXT_WORDS)}"
        return text, _render_statement(hypothesis, CONTEXT_WORDS)

    def render_for_gate(self, statement: Statement) -> str:
        return _render_statement(statement, context_word_count=0)


def _flatten_json(text: str) -> str:
    """Return a JSON object or array as lines of text, which the model would ignore as code."""
    if not starts_as_json(text):
        return text
    try:
        return "\n".join(_iter_json_lines(from_json(strip_json_fence(text))))
    except ValueError:
        return text


def _iter_json_lines(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for child_key, child in value.items():
            yield from _iter_json_lines(child, child_key)
    elif isinstance(value, list):
        for child in value:
            yield from _iter_json_lines(child, key)
    else:
        is_sentence = len(str(value).split()) >= _MIN_SENTENCE_WORDS
        yield str(value) if is_sentence or not key else f"{key}: {value}"


def _render_statement(statement: Statement, context_word_count: int) -> str:
    parts = [_normalize_markdown(statement.text)]
    if statement.context and context_word_count:
        context = get_last_words(statement.context, context_word_count)
        parts.insert(0, f"{{{_normalize_markdown(context)}}}")
    if statement.message.strip():
        message = get_last_words(statement.message, CONTEXT_WORDS)
        parts.insert(0, f"[{_normalize_markdown(message)}]")
    return " ".join(parts)


def _normalize_markdown(text: str) -> str:
    return normalize_text(text.replace("**", ""))
