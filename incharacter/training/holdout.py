"""Hold out a fixed split of the training data, for choosing settings and thresholds."""

import zlib
from collections.abc import Iterable

from incharacter.core.dialogue import Dialogue
from incharacter.tasks.examples import LabelledPair

_HOLDOUT_MODULUS = 25


def split_holdout[T: (Dialogue, LabelledPair)](items: Iterable[T]) -> tuple[list[T], list[T]]:
    """Split `items` into (training, validation) by text hash, so that all recipes agree."""
    training: list[T] = []
    validation: list[T] = []
    for item in items:
        text = (
            " ".join(turn.text for turn in item.turns)
            if isinstance(item, Dialogue)
            else item.premise
        )
        (validation if is_held_out(text) else training).append(item)
    return training, validation


def is_held_out(text: str) -> bool:
    """Return whether `text` belongs to the validation split."""
    return zlib.crc32(text.encode(errors="replace")) % _HOLDOUT_MODULUS == 0
