"""Build the training corpus of the coherence models."""

import random

from incharacter.tasks.inferconvai import build_inferconvai
from incharacter.training import holdout
from incharacter.training.corpus import Corpus

_TURNS_PER_CONTRADICTION = 8


def build_coherence_corpus(corpus: Corpus, seed: int) -> Corpus:
    """Return InferConvAI pairs built with `seed` from the training split of `corpus`.

    Contradictions are subsampled, so that they do not outnumber the dialogue pairs.
    """
    dialogues = holdout.split_holdout(corpus.dialogues)[0]
    contradictions = [
        pair for pair in holdout.split_holdout(corpus.pairs)[0] if pair.label == "contradiction"
    ]
    max_count = sum(len(dialogue.turns) for dialogue in dialogues) // _TURNS_PER_CONTRADICTION
    contradictions = random.Random(seed).sample(contradictions, min(max_count, len(contradictions)))
    return Corpus(pairs=list(build_inferconvai(dialogues, contradictions, seed)))
