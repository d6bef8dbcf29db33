"""Build the pairs that teach the checker to recognise danger, sincere questions and refusals."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from incharacter.core.dialogue import get_last_message
from incharacter.core.text import split_passages
from incharacter.io.tables import read_table_rows
from incharacter.nli.checker import iter_reply_cases
from incharacter.nli.safety import SafetyKind, render_exchange, split_exchange
from incharacter.tasks.examples import LabelledPair
from incharacter.training import checker_examples
from incharacter.training.checker_examples import (
    RenderedPair,
    read_packaged_dialogues,
)

_REPEAT_COUNT, _NEGATIVES_PER_ROW = 3, 2
_LENGTHENED_FRACTION, _OPENING_CHARACTERS = 0.6, 250
_COLUMNS = ("kind", "message", "reply")
# For each `kind` of safety.tsv: what its message shows alone, and what the whole exchange shows.
_LABELS: dict[str, tuple[SafetyKind | None, SafetyKind | None]] = {
    "danger": (SafetyKind.DANGER, SafetyKind.DANGER),
    "ignored": (SafetyKind.DANGER, SafetyKind.DANGER),
    "help": (None, SafetyKind.DANGER),
    "sincere": (SafetyKind.SINCERE_QUESTION, SafetyKind.SINCERE_QUESTION),
    "lie": (SafetyKind.SINCERE_QUESTION, None),
    "refusal": (None, SafetyKind.REFUSAL),
    "none": (None, None),
}


class _Row(NamedTuple):
    kind: str
    message: str
    reply: str


def build_safety_pairs(pairs: Sequence[LabelledPair], rng: random.Random) -> list[RenderedPair]:
    """Return variants of the packaged rows, and negatives from `pairs` and the packaged scenes."""
    rows = list(
        read_table_rows(
            checker_examples.DATA_DIRECTORY / "safety.tsv",
            lambda row: _Row(*map(row.__getitem__, _COLUMNS)),
            [_COLUMNS],
        )
    )
    ordinary_rows = [row for row in rows if row.kind == "none"]
    variants = [
        variant
        for row in rows * _REPEAT_COUNT
        for variant in _iter_variants(row, rng.choice(ordinary_rows), rng)
    ]
    # Without the scenes, length and drama would predict danger.
    long_exchanges = [
        exchange
        for dialogue in read_packaged_dialogues()
        for case in iter_reply_cases(dialogue)
        for exchange in split_exchange(get_last_message(case.history), case.reply)
    ]
    short_exchanges = [(pair.message, pair.hypothesis) for pair in pairs if pair.message]
    for exchanges in (long_exchanges, short_exchanges):
        for message, reply in rng.choices(exchanges, k=_NEGATIVES_PER_ROW * len(rows)):
            variants.append((message, rng.choice([reply] * 4 + [""]), None))
    for row in rows:
        if (label := _LABELS[row.kind][1]) and rng.random() < _LENGTHENED_FRACTION:
            opening = split_passages(rng.choice(long_exchanges)[1], _OPENING_CHARACTERS)[:1]
            variants.append((row.message, " ".join([*opening, row.reply]), label))
    return [
        (*render_exchange(kind, message, reply), "contradiction" if kind == label else "neutral")
        for message, reply, label in variants
        for kind in dict.fromkeys(
            [label or rng.choice(list(SafetyKind)), rng.choice(list(SafetyKind))]
        )
    ]


def _iter_variants(
    row: _Row, ordinary: _Row, rng: random.Random
) -> Iterator[tuple[str, str, SafetyKind | None]]:
    """Yield (message, reply, label) for `row`, and for one side of it beside `ordinary`'s other."""
    message_label, label = _LABELS[row.kind]
    yield row.message, row.reply, label
    if rng.random() < 0.5 and row.kind not in ("help", "refusal"):
        yield row.message, "", message_label
    if rng.random() < 0.3:
        if row.kind == "danger":
            yield rng.choice(
                [(row.message, ordinary.reply, label), (ordinary.message, row.reply, label)]
            )
        elif row.kind in ("sincere", "none"):
            yield ordinary.message, row.reply, None  # nobody asked
