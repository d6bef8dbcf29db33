"""Recognise and compare the names of speakers."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from incharacter.voice import find_name
from incharacter.voice.grammar import FUNCTION_WORDS, build_word_set
from incharacter.voice.subject import NAME

MAX_NAME_COUNT = 64
"""The maximum number of names in a list of speakers, which keeps comparisons linear."""
_MAX_SUBJECT_SENTENCE_LENGTH = 300
_LABEL = re.compile(r"(?:\*\*)?([^\W\d_][\w .'’-]{0,47}?)(?::\*\*|\*\*:|:)(?:[ \t]+|\n|$)")
_CAPITALIZED_NAME = re.compile(NAME)
_ROLE_NAMES = build_word_set("assistant ai bot user human system")
_NON_SPEAKER_LABELS = build_word_set(
    "note answer question response reply summary example warning error ooc step update context "
    "action thought thoughts observation result status subject tip location time date"
)
_MARKUP = " \t[]{}<>#*-•\"'"
_NAME_ATTRIBUTE = re.compile(
    r"(?i:(?:name|character|persona) ?[:=(] ?\"?|my name is |the user is |i(?: am|'m) )"
)


@lru_cache(maxsize=4096)
def _split_name(name: str) -> frozenset[str]:
    words = frozenset(re.findall(r"[^\W_]+", name.casefold()))
    return words - FUNCTION_WORDS or words


def is_same_name(first: str, second: str) -> bool:
    """Return whether one name is a part of the other, as "Ida" is of "Ida_Holt"."""
    first_words, second_words = _split_name(first), _split_name(second)
    return bool(first_words and second_words) and (
        first_words <= second_words or second_words <= first_words
    )


def find_same_name(name: str, names: Iterable[str]) -> str:
    """Return the first of `names` that denotes the same speaker as `name`, or else ""."""
    return next((other for other in names if is_same_name(name, other)), "")


def deduplicate_names(names: Iterable[str], excluded: Iterable[str] = ()) -> tuple[str, ...]:
    """Return the first spelling of each of `names` that is not among `excluded`."""
    unique: list[str] = []
    excluded = tuple(excluded)
    for name in dict.fromkeys(names):
        if name and len(unique) < MAX_NAME_COUNT and not find_same_name(name, (*excluded, *unique)):
            unique.append(name)
    return tuple(unique)


def map_sanitized_names(names: Iterable[str]) -> dict[str, str]:
    """Return the non-ASCII `names`, by the spelling that a `name` field allows: "Zo_" for "Zoë".

    A spelling that several of `names` share is omitted.
    """
    spellings = {name: re.sub(r"[^a-zA-Z0-9]", "_", name) for name in names}
    counts = Counter(spellings.values())
    return {s: name for name, s in spellings.items() if counts[s] == 1 and not name.isascii()}


def is_role_name(name: str) -> bool:
    """Return whether `name` denotes a role, such as "Assistant", and not a character."""
    return name.lower() in _ROLE_NAMES


def is_bot_identifier(name: str) -> bool:
    """Return whether `name` identifies a program, as "support_bot" does."""
    return any(map(is_role_name, _split_name(name)))


def is_proper_name(text: str) -> bool:
    """Return whether `text` is capitalised like a name, and is no common label such as "Note"."""
    return (
        text[:1].isupper()
        and text.split()[-1][0].isupper()
        and text.split()[-1].lower() not in _NON_SPEAKER_LABELS
        and text.lower() not in FUNCTION_WORDS - {"will", "may"}
        and bool(_CAPITALIZED_NAME.fullmatch(text))
    )


def split_label(text: str) -> tuple[str, str]:
    """Return the label of "Label: text" and the text after it. Without one, the label is ""."""
    label = _LABEL.match(text)
    return (label[1].replace("_", " ").strip(), text[label.end() :]) if label else ("", text)


def match_name(text: str, known_names: Iterable[str] = ()) -> str:
    """Return the name that `text` starts with: one of `known_names`, or capitalised words."""
    match = _CAPITALIZED_NAME.match(text[:100])
    capitalized = match[0] if match and is_proper_name(match[0]) else ""
    for name in known_names:
        is_prefix = text.startswith(name) and not text[len(name) : len(name) + 1].isalnum()
        if is_prefix and len(name) >= len(capitalized):
            return name
    return capitalized


def find_known_subject(sentence: str, known_names: Iterable[str]) -> str:
    """Return the one of `known_names` that `sentence`, a heading or an attribute opens with."""
    text = sentence.lstrip(_MARKUP)
    attribute = _NAME_ATTRIBUTE.match(text)
    text = text[attribute.end() :] if attribute else text.removeprefix("About ")
    known_names = tuple(known_names)
    return find_same_name(match_name(text, known_names), known_names)


def find_described_name(sentence: str) -> str:
    """Return the name that `sentence` introduces, as "Bram is a sailor." does, or else ""."""
    text = sentence[:_MAX_SUBJECT_SENTENCE_LENGTH].lstrip(_MARKUP)
    return find_name([re.sub(r'^(\w+)\("([^"]*)"\).*', r"\1: \2", text)])
