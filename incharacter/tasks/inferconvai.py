"""InferConvAI (Dziri et al. 2019): dialogues recast as NLI, with the history as the premise."""

import random
from collections.abc import Iterator, Sequence

from incharacter.core.dialogue import Dialogue, Turn, get_speaker_texts
from incharacter.core.text import split_words
from incharacter.nli.entailment import PREMISE_TURNS
from incharacter.nli.evasions import EVASIONS
from incharacter.nli.transcript import format_reply, format_transcript
from incharacter.tasks.examples import LabelledPair

_NEUTRAL_KIND_WEIGHTS = {"other dialogue": 0.65, "same dialogue": 0.25, "dull": 0.1}
_SHUFFLE_PROBABILITY = 0.25
_MIN_WORDS_TO_SHUFFLE = 5  # fewer words often still read as a sentence


def build_inferconvai(
    dialogues: Sequence[Dialogue], contradictions: Sequence[LabelledPair], seed: int = 0
) -> Iterator[LabelledPair]:
    """Yield NLI pairs from `dialogues` and `contradictions`, sampled with `seed`.

    Each turn of either speaker yields an entailment, a neutral and sometimes a contradiction.
    """
    rng = random.Random(seed)
    perspectives = [
        perspective
        for dialogue in dialogues
        for perspective in (dialogue, dialogue.swap_speakers())
    ]
    all_texts = [
        text for perspective in perspectives for text in get_speaker_texts("bot", perspective.turns)
    ]
    for perspective in perspectives:
        turns = [turn for turn in perspective.turns if turn.text.strip()]
        for index, turn in enumerate(turns):
            if index and turn.speaker == "bot":
                premise = format_transcript(turns[max(index - PREMISE_TURNS, 0) : index])
                for text, label, kind in _sample_hypotheses(turn.text, turns, all_texts, rng):
                    yield LabelledPair(premise, format_reply(text), label, kind=kind)
    for pair in contradictions:
        # Insert a partner turn, random if the pair has none, as the other classes have one.
        partner_turn = Turn("partner", pair.message or rng.choice(all_texts or [""]))
        premise = format_transcript([Turn("bot", pair.premise), partner_turn])
        yield LabelledPair(premise, format_reply(pair.hypothesis), "contradiction", kind="nli")


def _sample_hypotheses(
    reply: str, turns: Sequence[Turn], all_texts: Sequence[str], rng: random.Random
) -> Iterator[tuple[str, str, str]]:
    """Yield (text, label, kind) for `reply` and the negatives sampled for it."""
    yield reply, "entailment", "next turn"
    (kind,) = rng.choices(list(_NEUTRAL_KIND_WEIGHTS), list(_NEUTRAL_KIND_WEIGHTS.values()))
    pools = {"same dialogue": [turn.text for turn in turns], "dull": EVASIONS}
    if (neutral_text := rng.choice(pools.get(kind, all_texts))) != reply:
        yield neutral_text, "neutral", kind
    if (
        len(words := split_words(reply)) >= _MIN_WORDS_TO_SHUFFLE
        and rng.random() < _SHUFFLE_PROBABILITY
    ):
        shuffled_words = rng.sample(words, len(words))
        if shuffled_words != words:
            yield " ".join(shuffled_words), "contradiction", "shuffled"
