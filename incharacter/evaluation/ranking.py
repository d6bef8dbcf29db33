"""Rank examples through `Agent`, with any combination of rankers and checkers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from incharacter.agents.agent import Agent
from incharacter.agents.ranker import MemoryRanker, Ranker
from incharacter.agents.rerank import Reranking
from incharacter.core.dialogue import Candidate
from incharacter.core.progress import track_progress
from incharacter.nli.checker import Checker
from incharacter.tasks.examples import RankingExample
from incharacter.tasks.scoring import compute_ranking_metrics, is_labelled

PREFETCH_BATCH_SIZE = 256  # a batch's texts must fit in the encoder's cache


@dataclass(frozen=True)
class RankingSystem:
    """The name of a `ranker`, and that of the `nli` checker that re-ranks it, if any."""

    ranker: str
    nli: str | None = None
    reranking: Reranking = field(default_factory=Reranking)
    ks: tuple[int, ...] = (1,)
    """The rank cutoffs of its metrics."""

    @property
    def name(self) -> str:
        return self.ranker if self.nli is None else f"{self.ranker} + {self.nli}"


@dataclass
class SystemResults:
    """One system's metrics and top candidate for each example."""

    scores: list[dict[str, float]] = field(default_factory=list)
    top_candidates: list[Candidate] = field(default_factory=list)

    def get_metric_values(self, metric: str) -> np.ndarray:
        """Return the value of `metric` for each example."""
        # An example with no labelled candidates has none of them in its top k.
        return np.array([scores.get(metric, 0.0) for scores in self.scores])


def run_systems(
    systems: Iterable[RankingSystem],
    examples: Sequence[RankingExample],
    rankers: Mapping[str, Ranker],
    checkers: Mapping[str, Checker],
    judge: Ranker | None = None,
) -> dict[RankingSystem, SystemResults]:
    """Return the results of `systems` on `examples`, using `rankers` and `checkers` by name.

    Each ranker scores an example once, however many systems re-rank it. `judge` applies to a
    `MemoryRanker` only, and not to the baselines.
    """
    outcomes = {system: SystemResults() for system in systems}
    for name, ranker in rankers.items():
        agents = {
            system: Agent(
                [], ranker, checkers[system.nli] if system.nli else None, system.reranking
            )
            for system in outcomes
            if system.ranker == name
        }
        ranker_judge = judge if isinstance(ranker, MemoryRanker) else None
        scored = zip(examples, score_examples(ranker, examples, ranker_judge), strict=True)
        for example, ranked in track_progress(scored, f"Ranking with {name}", len(examples)):
            for system, agent in agents.items():
                order = agent.rerank(ranked, example.persona, example.history)
                top = _take_required_candidates(order, example, max(system.ks))
                texts = [candidate.text for candidate in top]
                outcomes[system].scores.append(compute_ranking_metrics(example, texts, system.ks))
                outcomes[system].top_candidates.append(top[0])
    return outcomes


def score_examples(
    ranker: Ranker, examples: Sequence[RankingExample], judge: Ranker | None = None
) -> Iterator[list[Candidate]]:
    """Yield the candidates of each of `examples` as `ranker` and `judge` order them."""
    agent = Agent([], ranker, None, judge=judge)
    for start in range(0, len(examples), PREFETCH_BATCH_SIZE):
        batch = examples[start : start + PREFETCH_BATCH_SIZE]
        if isinstance(ranker, MemoryRanker):
            ranker.prefetch_embeddings((e.persona, e.history, e.candidates) for e in batch)
        for example in batch:
            # Sorted, because data sets put the gold reply at a fixed index, which must not leak.
            yield agent.score(sorted(example.candidates), example.persona, example.history)


def _take_required_candidates(
    order: Iterator[Candidate], example: RankingExample, depth: int
) -> list[Candidate]:
    """Return at most `depth` of `order`. Checking is slow, so stop once the metrics are fixed."""
    top = []
    for candidate in islice(order, depth):
        top.append(candidate)
        if candidate.text == example.gold and not is_labelled(example):
            break
    return top
