"""Dialogue NLI's re-ranking sets: a gold reply among contradicting, entailed and random ones."""

from collections.abc import Iterator
from pathlib import Path

from incharacter.core import limits
from incharacter.core.errors import InputError
from incharacter.core.messages import parse_history
from incharacter.core.validation import require_list, require_text
from incharacter.io.json_rows import read_json_rows
from incharacter.io.records import Row, get_field
from incharacter.personas.parser import parse_persona
from incharacter.tasks.examples import RankingExample

CANDIDATES_PER_KIND = 10
"""Distractors of each kind per example, as in the paper. A row's further ones are ignored."""


def read_consistency(path: Path) -> Iterator[RankingExample]:
    """Yield a ranking example for each row of the re-ranking file `path`."""
    return read_json_rows(path, _parse_example)


def _parse_example(row: Row) -> RankingExample:
    candidates_by_kind = get_field(row, "candidates")
    if not isinstance(candidates_by_kind, dict):
        raise InputError('"candidates" must be an object with label, neg, similar and rand')
    gold_replies, contradicting, entailed, random_replies = (
        [
            require_text(text, "a candidate")
            for text in require_list(get_field(candidates_by_kind, key), key, limits.CANDIDATES)
        ]
        for key in ("label", "neg", "similar", "rand")
    )
    if len(gold_replies) != 1:
        raise InputError(f'"label" must list one gold reply, not {len(gold_replies)}')
    contradicting, entailed = contradicting[:CANDIDATES_PER_KIND], entailed[:CANDIDATES_PER_KIND]
    return RankingExample(
        parse_persona(get_field(row, "persona")),
        parse_history(get_field(row, "prefix")),
        tuple(
            dict.fromkeys(
                [*gold_replies, *contradicting, *entailed, *random_replies[:CANDIDATES_PER_KIND]]
            )
        ),
        gold_replies[0],
        frozenset(contradicting) - set(gold_replies),
        frozenset(entailed) - set(gold_replies),
    )
