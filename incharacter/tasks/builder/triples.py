"""A sentence's meaning as (head, relation, tail), such as (i, have_pet, 2 dog)."""

import re
from dataclasses import dataclass
from functools import cached_property

from incharacter.core.errors import InputError
from incharacter.core.text import split_words

NONE, BLANK = "<none>", "<blank>"
NUMBER_WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen"),
    *("nineteen", "twenty"),
)
NUMBER = re.compile(rf"\b(?:[0-9]{{1,9}}|{'|'.join(NUMBER_WORDS)})\b", re.I | re.A)
_IRREGULAR_PLURALS = {"children": "child"}
_RELATION_SPELLINGS = {"have_children": "have_chidren"}  # Dialogue NLI's own spelling


def parse_number(word: str) -> int:
    """Return the value of `word`, which is a digit string or one of `NUMBER_WORDS`."""
    return int(word) if word.isdigit() else NUMBER_WORDS.index(word.lower())


def split_singular_words(text: str) -> list[str]:
    """Return the words of `text`, with plurals stemmed.

    The stemming is approximate, which suffices because both sides of a comparison use it.
    """
    return [
        _IRREGULAR_PLURALS.get(word, word.removesuffix("s") if len(word) > 3 else word)
        for word in split_words(text)
    ]


def to_template(text: str) -> str:
    """Return `text` in lowercase without punctuation, with each number replaced by "#"."""
    return " ".join(re.findall(r"\w+|#", NUMBER.sub("#", text.lower())))


@dataclass(frozen=True, order=True)
class Triple:
    """A normalised (head, relation, tail) statement."""

    head: str
    relation: str
    tail: str

    @classmethod
    def parse(cls, value: object) -> Triple | None:
        """Parse the three-item list `value`. Return None for Dialogue NLI's `<none>` triple."""
        if not isinstance(value, list | tuple) or len(value) != 3:
            raise InputError('a triple must be three strings, such as ["i", "have_pet", "2 dog"]')
        if not all(isinstance(part, str | int) for part in value):
            raise InputError("a triple's head, relation and tail must be strings")
        head, relation, tail = (" ".join(str(part).lower().split()) for part in value)
        relation = relation.replace(" ", "_")
        if relation == NONE:
            return None
        if not head or not relation:
            raise InputError("a triple's head and relation must not be empty")
        return cls(head, _RELATION_SPELLINGS.get(relation, relation), tail or BLANK)

    @cached_property
    def count(self) -> int | None:
        """The number at the start of the tail, 0 for "no", or None."""
        first_word = self.tail.split()[0]
        return (
            0
            if first_word == "no"
            else parse_number(first_word)
            if NUMBER.fullmatch(first_word)
            else None
        )

    @cached_property
    def entity(self) -> str:
        """The tail without its count, in the singular. Empty for a blank tail."""
        tail_text = self.tail if self.count is None else self.tail.partition(" ")[2]
        return " ".join(split_singular_words(tail_text.replace(BLANK, "")))

    def with_count(self, count: int) -> Triple:
        """Return a copy in which `count` replaces the first word of the tail."""
        return Triple(self.head, self.relation, " ".join([str(count), *self.tail.split()[1:]]))


def serialize_triple(triple: Triple | None) -> list[str]:
    """Return `triple` as Dialogue NLI's list of three strings, all `<none>` if it is None."""
    return [triple.head, triple.relation, triple.tail] if triple else [NONE] * 3
