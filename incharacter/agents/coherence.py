"""Score how well a reply follows from the dialogue history (Dziri et al. 2019)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from incharacter.agents.ranker import MemoryRanker
from incharacter.agents.reasoner import Reasoner
from incharacter.core.dialogue import Continuation, MultipleChoiceQuestion, Persona, Turn
from incharacter.core.messages import HistoryLike, parse_continuation
from incharacter.core.text import normalize_text, split_words
from incharacter.inference.encoder import Encoder
from incharacter.nli.entailment import EntailmentJudge, compute_entailment_log_odds
from incharacter.nli.labels import ENTAILMENT, LABELS
from incharacter.nli.similarity import WordVectors, compute_dullness_penalty, compute_word_metrics
from incharacter.zoo.registry import DEFAULT_COHERENCE, STOCK_ENCODER, resolve_model

# Converts the ranker's log-odds against a training batch of negatives to log-odds against one.
_RANKER_PRIOR = math.log(128)
# Logistic regression of true against random next turns, on held-out ConvAI2 training dialogues.
_SIMILARITY_INTERCEPT, _SIMILARITY_SLOPE = 6.9, -8.8


@dataclass(frozen=True)
class Coherence:
    """The coherence score of a reply, its components, and the word-embedding baselines."""

    coherence: float
    """From 0 to 1: the mean log-odds of the entailment model, reasoner, ranker and `ss_last`."""
    entailment_class: str
    entailment: float
    ss_last: float
    """Cosine distance to the last turn, times the dullness penalty. Lower is closer."""
    ss_before: float | None
    """The same for the turn before it, if there is one."""
    average: float
    greedy: float
    extrema: float


class CoherenceScorer:
    """Combine an entailment model, a reasoner, a ranker and embedding similarity in one score."""

    def __init__(
        self,
        judge: EntailmentJudge,
        reasoner: Reasoner,
        ranker: MemoryRanker,
        encoder: Encoder,
        vectors: WordVectors,
    ) -> None:
        self.judge, self.reasoner, self.ranker = judge, reasoner, ranker
        self._encoder, self._vectors = encoder, vectors

    @classmethod
    def load(cls, model: str | Path = DEFAULT_COHERENCE) -> CoherenceScorer:
        """Load the scorer. `model` is the zoo name or directory of its entailment model."""
        judge, reasoner = EntailmentJudge.load(model), Reasoner.load()
        vectors = WordVectors.load(resolve_model(STOCK_ENCODER, "encoder"))
        # The reasoner also embeds each reply, so sharing its encoder avoids a second pass.
        return cls(judge, reasoner, MemoryRanker.load(), reasoner.evasions.encoder, vectors)

    def score(self, history: HistoryLike, reply: str) -> Coherence:
        """Return the coherence of `reply` as the next turn of `history`."""
        return self.score_many([parse_continuation(history, reply)])[0]

    def score_many(self, exchanges: Sequence[Continuation]) -> list[Coherence]:
        """Return the coherence of each (history, reply) of `exchanges`, computed in batches."""
        self.ranker.prefetch_embeddings((Persona(), turns, [reply]) for turns, reply in exchanges)
        texts = (
            text
            for turns, reply in exchanges
            for text in (reply, *(turn.text for turn in turns[-2:]))
        )
        self._encoder.prefetch_embeddings(map(normalize_text, texts))
        probabilities = self.judge.predict(exchanges)
        reasoner_scores = self.reasoner.score_many(
            [MultipleChoiceQuestion(turns, [reply]) for turns, reply in exchanges]
        )
        return [
            self._compute_coherence(*exchange, row, float(reasoner_score))
            for exchange, row, (reasoner_score,) in zip(
                exchanges, probabilities, reasoner_scores, strict=True
            )
        ]

    def _compute_coherence(
        self, turns: Sequence[Turn], reply: str, probabilities: np.ndarray, reasoner_score: float
    ) -> Coherence:
        recent_texts = [turn.text for turn in reversed(turns[-2:])]
        vectors = self._encoder.encode([normalize_text(text) for text in (reply, *recent_texts)])
        distances = (1 - vectors[1:] @ vectors[0]).clip(0) * compute_dullness_penalty(reply)
        ranker_score = self.ranker.score(Persona(), turns, [reply])[0] + _RANKER_PRIOR
        similarity_score = _SIMILARITY_INTERCEPT + _SIMILARITY_SLOPE * distances[0]
        log_odds = (
            compute_entailment_log_odds(probabilities)
            + reasoner_score
            + ranker_score
            + similarity_score
        ) / 4
        return Coherence(
            (1 + math.tanh(log_odds / 2)) / 2 if split_words(reply) else 0.0,
            LABELS[int(probabilities.argmax())],
            float(probabilities[ENTAILMENT]),
            float(distances[0]),
            float(distances[1]) if len(distances) > 1 else None,
            *compute_word_metrics(
                self._vectors.embed_words(recent_texts[0]), self._vectors.embed_words(reply)
            ),
        )
