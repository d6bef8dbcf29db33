"""Labelled replies from the held-out slice of the training data, for calibrating a checker."""

import random
from collections.abc import Iterator

from incharacter.core.dialogue import Turn
from incharacter.nli.checker import Case, iter_reply_cases
from incharacter.tasks.cases import LabelledCase
from incharacter.training import holdout
from incharacter.training.corpus import Corpus


def build_validation_cases(corpus: Corpus) -> Iterator[LabelledCase]:
    """Yield labelled cases from the held-out split of `corpus`.

    Real turns count as consistent. Each contradiction is inserted into one of the same dialogues.
    """
    rng = random.Random(0)
    consistent_cases = [
        case
        for dialogue in holdout.split_holdout(corpus.dialogues)[1]
        for case in iter_reply_cases(dialogue)
    ]
    yield from (LabelledCase(case, False) for case in consistent_cases)
    for pair in holdout.split_holdout(corpus.pairs)[1]:
        if pair.label == "contradiction":
            base_case = rng.choice(consistent_cases) if consistent_cases else Case.of("")
            premise_turns = (Turn("partner", pair.premise_message), Turn("bot", pair.premise))
            history = (*premise_turns, *base_case.history, Turn("partner", pair.message))
            yield LabelledCase(Case(pair.hypothesis, base_case.persona, history), True)
