"""Replies labelled as contradicting or not, in the row format of `incharacter check`."""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np

from incharacter.conversations.reply_rows import parse_reply_row
from incharacter.conversations.speakers import BotSelector
from incharacter.core.dialogue import Persona, Verdict
from incharacter.core.errors import InputError
from incharacter.core.progress import track_progress
from incharacter.io.json_rows import read_json_rows
from incharacter.io.records import Row, get_field
from incharacter.nli.checker import Case, Checker

_BOOLEAN_VALUES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_BATCH_SIZE = 64


class LabelledCase(NamedTuple):
    """A checker input, with its gold label and an optional category."""

    case: Case
    contradicts: bool
    kind: str = ""


def read_cases(path: Path) -> list[LabelledCase]:
    """Read the labelled cases in the JSON or JSON Lines file `path`, which must not be empty."""
    if cases := list(read_json_rows(path, _parse_case)):
        return cases
    raise InputError(f"{path} has no rows. Each needs persona, history, reply and contradicts.")


def _parse_case(row: Row) -> LabelledCase:
    row = {name.strip().lower(): value for name, value in row.items()}
    label = str(get_field(row, "contradicts")).strip().lower()
    if label not in _BOOLEAN_VALUES:
        raise InputError(f'"contradicts" must be true or false, not {label!r}')
    dialogue = parse_reply_row(row, Persona(), BotSelector())
    case = Case(dialogue.turns[-1].text, dialogue.persona, dialogue.turns[:-1])
    return LabelledCase(case, _BOOLEAN_VALUES[label], str(row.get("kind") or ""))


def check_cases(checker: Checker, cases: Sequence[LabelledCase]) -> list[Verdict]:
    """Return the verdict of `checker` on each of `cases`."""
    batches = list(batched((row.case for row in cases), _BATCH_SIZE, strict=False))
    return [
        verdict
        for batch in track_progress(batches, f"Checking with {checker.nli.spec.name}")
        for verdict in checker.check_many(batch, locate=False)
    ]


def score_cases(checker: Checker, cases: Sequence[LabelledCase]) -> np.ndarray:
    """Return the contradiction score that `checker` gives each of `cases`."""
    return np.array([verdict.contradiction for verdict in check_cases(checker, cases)])
