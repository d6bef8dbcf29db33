"""The persona of a row: its `persona` field, its system prompt, and the default persona."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from incharacter.conversations.fields import find_system_prompt
from incharacter.core.dialogue import Dialogue, Persona
from incharacter.core.errors import InputError
from incharacter.core.messages import get_content_text
from incharacter.io.records import Row
from incharacter.personas import load_builtin_personas, load_persona
from incharacter.personas.parser import parse_persona
from incharacter.prompts import parse_system_messages
from incharacter.prompts.updates import merge_personas

_FILE_SUFFIX = re.compile(r"\.(?:txt|md|json|ya?ml|png|charx)\Z", re.I)
_FILE_PATH = re.compile(r"[!-~]*[/\\][!-~]+|[\w-]+\.[a-z]{2,7}", re.ASCII)
_IDENTIFIER = re.compile(r"[\w-]+", re.ASCII)
_MAX_NAME_WORDS = 3
_MAX_PATH_LENGTH = 1_000
_get_builtin_personas = cache(load_builtin_personas)


def parse_persona_field(value: Any, name: str | None = None) -> Persona:
    """Return the persona that `value` states, or that it names as a built-in one or a file.

    Any other bare name or identifier gives a persona without facts.
    """
    if isinstance(value, str) and len(reference := value.strip()) < _MAX_PATH_LENGTH:
        # These os.path calls return where Path's raise: on `~nobody`, or a long sentence.
        if "\0" not in reference and os.path.isfile(path := os.path.expanduser(reference)):  # noqa: PTH111, PTH113
            value = _load_persona_file(Path(path).absolute(), Path(path).stat().st_mtime_ns)
        elif _FILE_PATH.fullmatch(reference) or (
            "\n" not in reference and _FILE_SUFFIX.search(reference)
        ):
            raise InputError(f"there is no persona file {reference!r}. Check the path.")
        elif _is_label(reference):
            value = _get_builtin_personas().get(reference.lower(), Persona())
    return parse_persona(value, name)


def _is_label(text: str) -> bool:
    """Return whether `text` is an identifier, or a name of a few capitalized words."""
    words = text.split(" ")
    return bool(_IDENTIFIER.fullmatch(text)) or (
        len(words) <= _MAX_NAME_WORDS
        and all(len(word) > 1 and word.isalpha() and word[0].isupper() for word in words)
    )


@lru_cache(maxsize=256)
def _load_persona_file(path: Path, _modification_time: int) -> Persona:
    if path.suffix and not _FILE_SUFFIX.search(path.name):
        raise InputError(f"{path} is not a persona file. Name a text file or a character card.")
    return load_persona(path)


def apply_system_prompt(
    dialogue: Dialogue, messages: Sequence[Mapping[str, Any]], row: Row
) -> Dialogue:
    """Return `dialogue` with the persona of its system prompt, unless it has one already.

    The prompt is in the OpenAI `messages`, or else in one of the `SYSTEM_FIELDS` of `row`.
    """
    if dialogue.persona.facts:
        return dialogue
    persona = parse_system_messages(messages) if messages else Persona()
    if not persona.facts and (prompt := find_system_prompt(row)):
        persona = parse_persona(get_content_text(prompt))
    persona = parse_persona(persona, persona.name or dialogue.persona.name)
    return replace(dialogue, persona=persona, is_persona_from_prompt=True)


def apply_persona(dialogue: Dialogue, persona: Persona) -> Dialogue:
    """Return `dialogue` with the default `persona`, beside the facts of its system prompt.

    A dialogue whose record has a persona of its own is returned unchanged.
    """
    own_persona = dialogue.persona
    if not persona.facts or (own_persona.facts and not dialogue.is_persona_from_prompt):
        return dialogue
    persona = parse_persona(persona, persona.name or own_persona.name)
    return replace(dialogue, persona=merge_personas(persona, own_persona))
