"""The checker's training examples: the packaged ones, and their random variants."""

import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from incharacter.conversations.reader import read_dialogues
from incharacter.core.dialogue import Dialogue
from incharacter.nli.profile_format import ProfileFormat
from incharacter.nli.statements import Statement
from incharacter.tasks.examples import LabelledPair
from incharacter.tasks.pairs import read_pairs

DATA_DIRECTORY = Path(__file__).parent / "data"
PACKAGED_REPEAT_COUNT = 2
INPUT_FORMAT = ProfileFormat()
PAIR_FILE_WEIGHTS = {
    "contrasts.tsv": 0.4,
    "passages.tsv": 0.6,
    "changes.tsv": 0.8,
    "scene-pairs.tsv": 4.0,
    "hard-cases.tsv": 6.0,
}
"""The packaged pair files, each with its rows' relative chance of being in a limited sample."""
_NAMED_FRACTION, _UNNAMED_FRACTION, _PROFILE_FRACTION = 0.4, 0.15, 0.4
_SECOND_PERSON = re.compile(r"\byou", re.I)

type RenderedPair = tuple[str, str, str | None]
"""A premise and a hypothesis as the model reads them, and their label."""


class CheckerExample(NamedTuple):
    premise: Statement
    hypothesis: Statement
    label: str | None
    name: str = ""

    @classmethod
    def from_pair(cls, pair: LabelledPair, rng: random.Random) -> CheckerExample:
        """Convert `pair`. If it does not give its premise's source, `rng` chooses one."""
        is_profile = pair.premise_source == "profile"
        # In a profile "you" is the character, and in a turn it is the partner.
        if not (pair.premise_source or pair.premise_message or _SECOND_PERSON.search(pair.premise)):
            is_profile = rng.random() < _PROFILE_FRACTION
        update = Statement(pair.update, pair.update_message) if pair.update else None
        return cls(
            Statement(
                pair.premise, pair.premise_message, pair.premise_context, is_profile, update=update
            ),
            Statement(pair.hypothesis, pair.message, pair.context),
            pair.label,
            pair.name,
        )

    def render(self, names: Sequence[str], rng: random.Random) -> RenderedPair:
        """Return the model's input, with one of `names`, so that no name predicts a label."""
        pair, new_name = (self.premise, self.hypothesis), rng.choice(names) if names else ""
        if not self.name:
            name = new_name if rng.random() < _NAMED_FRACTION else ""
            return *INPUT_FORMAT.render_pair(pair, name), self.label
        name = "" if rng.random() < _UNNAMED_FRACTION else self.name
        texts = INPUT_FORMAT.render_pair(pair, name)
        premise, hypothesis = (replace_name(text, self.name, new_name) for text in texts)
        return premise, hypothesis, self.label


def replace_name(text: str, old_name: str, new_name: str) -> str:
    """Return `text` with the first word of `old_name` replaced by `new_name`."""
    first_word = old_name.split()[0] if old_name and new_name else ""
    # A title or an article is not a name.
    if len(first_word) < 4 or not first_word.isalpha():
        return text
    return re.sub(rf"\b{first_word}\b", lambda _: new_name, text)


def read_packaged_pairs() -> list[tuple[LabelledPair, float]]:
    """Return the package's model-written, model-labelled pairs, each with its sampling weight."""
    return [
        (pair, weight)
        for name, weight in PAIR_FILE_WEIGHTS.items()
        for pair in read_pairs(DATA_DIRECTORY / name)
    ]


def read_packaged_dialogues() -> list[Dialogue]:
    """Return the model-written role-play and support conversations, which are all consistent."""
    return read_dialogues(DATA_DIRECTORY / "scenes.jsonl")
