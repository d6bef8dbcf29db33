"""An NLI model, trained on InferConvAI, that predicts whether the history entails the reply."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from incharacter.core.dialogue import Persona, Turn
from incharacter.nli.labels import ENTAILMENT
from incharacter.nli.model import NLIModel, load_nli
from incharacter.nli.transcript import format_reply, format_transcript
from incharacter.zoo.registry import DEFAULT_COHERENCE

PREMISE_TURNS = 2
_MAX_TURN_WORDS = 120  # a longer turn keeps its end, which is what a reply answers


def build_premise(history: Sequence[Turn]) -> str:
    """Return the last non-blank turns of `history` as a transcript."""
    recent_turns = [turn for turn in history if turn.text.strip()][-PREMISE_TURNS:]
    return format_transcript(
        [
            Turn(turn.speaker, " ".join(turn.text.split()[-_MAX_TURN_WORDS:]))
            for turn in recent_turns
        ]
    )


def compute_entailment_log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Return the log-odds of entailment from class `probabilities`, along the last axis."""
    entailment = probabilities[..., ENTAILMENT].clip(1e-9, 1 - 1e-9)
    return np.asarray(np.log(entailment / (1 - entailment)))


class EntailmentJudge:
    """Score replies by the probability, under `model`, that the history entails them."""

    def __init__(self, model: NLIModel) -> None:
        self._model, self.spec = model, model.spec

    @classmethod
    def load(cls, name: str | Path = DEFAULT_COHERENCE) -> EntailmentJudge:
        """Load the coherence model `name`."""
        return cls(load_nli(name, "coherence"))

    def predict(self, exchanges: Sequence[tuple[Sequence[Turn], str]]) -> np.ndarray:
        """Return the class probabilities for each (history, reply) of `exchanges`."""
        pairs = [(build_premise(history), format_reply(reply)) for history, reply in exchanges]
        return self._model.predict(pairs, boundary=math.inf)  # no boundary, so no fp32 pass

    def score(
        self, persona: Persona, history: Sequence[Turn], candidates: Sequence[str]
    ) -> np.ndarray:
        """Return the log-odds that each of `candidates` follows `history`. `persona` is ignored."""
        return compute_entailment_log_odds(self.predict([(history, text) for text in candidates]))
