"""The training data of a recipe."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from incharacter.conversations.reader import read_dialogues
from incharacter.core.dialogue import Dialogue
from incharacter.core.errors import InputError
from incharacter.tasks.examples import LabelledPair
from incharacter.tasks.pairs import read_pairs


class Corpus(NamedTuple):
    """Dialogues, labelled pairs and unlabelled pairs."""

    dialogues: Sequence[Dialogue] = ()
    pairs: Sequence[LabelledPair] = ()
    unlabelled: Sequence[LabelledPair] = ()

    @classmethod
    def from_files(
        cls,
        dialogues: Sequence[Path],
        pairs: Sequence[Path],
        contradictions: Sequence[Path],
        unlabelled: Sequence[Path],
        bot: str | None = None,
    ) -> Corpus:
        """Read a corpus from four lists of paths.

        Args:
            dialogues: Files of dialogues.
            pairs: Files of pairs, each of which must have a label.
            contradictions: Files of pairs whose default label is "contradiction".
            unlabelled: Files of pairs that need no label.
            bot: The speaker of `dialogues` who is the bot.
        """
        return cls(
            [dialogue for path in dialogues for dialogue in read_dialogues(path, bot)],
            [pair for path in pairs for pair in _read_labelled_pairs(path)]
            + [pair for path in contradictions for pair in read_pairs(path, "contradiction")],
            [pair for path in unlabelled for pair in read_pairs(path)],
        )


def _read_labelled_pairs(path: Path) -> Iterator[LabelledPair]:
    for pair_number, pair in enumerate(read_pairs(path), 1):
        if pair.label is None:
            raise InputError(
                f"{path}: pair {pair_number} has no label. Label it, or give it as `unlabelled`."
            )
        yield pair
