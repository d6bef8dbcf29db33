"""Time the optimized code and a baseline alternately, so that background load affects both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter

import numpy as np

from incharacter.agents.agent import SHORTLIST_SIZE, Agent
from incharacter.agents.ranker import MemoryRanker, Ranker
from incharacter.core.dialogue import Persona, Reply, Turn, get_speaker_texts
from incharacter.core.progress import track_progress
from incharacter.evaluation.chat import Script
from incharacter.evaluation.ranking import PREFETCH_BATCH_SIZE, score_examples
from incharacter.evaluation.speed.baselines import (
    CrossEncoderBaseline,
    Pairs,
    SentenceTransformerLoop,
)
from incharacter.nli.model import NLIModel
from incharacter.personas.parser import parse_persona
from incharacter.retrieval.replies import BankSource
from incharacter.tasks.examples import RankingExample

_PAIR_BATCH_SIZE = 256
_WARM_UP_SCRIPT = Script(
    parse_persona(["I keep bees.", "I am a nurse."]), ["Hello!", "Are you a pilot?"]
)


@dataclass
class Stopwatch:
    """Records the duration of each timed call, in seconds."""

    durations: list[float] = field(default_factory=list)

    def time_call[T](self, function: Callable[[], T]) -> T:
        """Call `function`, record its duration, and return its result."""
        start = perf_counter()
        result = function()
        self.durations.append(perf_counter() - start)
        return result


@dataclass
class TimingComparison:
    """The durations of both implementations on the same `count` items."""

    count: int
    optimized: Stopwatch = field(default_factory=Stopwatch)
    baseline: Stopwatch = field(default_factory=Stopwatch)

    @property
    def speedup(self) -> float:
        """The baseline's total time divided by that of the optimized code."""
        return sum(self.baseline.durations) / sum(self.optimized.durations)


def compare_turn_times(
    agent: Agent, baseline: CrossEncoderBaseline, scripts: Sequence[Script]
) -> TimingComparison:
    """Time each whole turn of `agent` in `scripts` against only the NLI pass of `baseline`."""

    def run_script(script: Script, comparison: TimingComparison) -> None:
        clear_cache(agent)
        history: list[Turn] = []
        for message in script.messages:
            history.append(Turn("partner", message))
            reply = comparison.optimized.time_call(partial(agent.respond, script.persona, history))
            pairs = build_baseline_pairs(reply, script.persona, history)
            comparison.baseline.time_call(partial(baseline.predict_labels, pairs))
            history.append(Turn("bot", reply.text))

    run_script(_WARM_UP_SCRIPT, TimingComparison(0))
    comparison = TimingComparison(sum(len(script.messages) for script in scripts))
    for script in track_progress(scripts, "Timing turns"):
        run_script(script, comparison)
    return comparison


def build_baseline_pairs(reply: Reply, persona: Persona, history: Sequence[Turn]) -> Pairs:
    """Pair each top candidate of `reply` with each claim of `persona` and bot turn of `history`."""
    facts = dict.fromkeys(
        [*(claim.text for claim in persona.claims), *get_speaker_texts("bot", history)]
    )
    return [
        (fact, candidate.text) for candidate in reply.candidates[:SHORTLIST_SIZE] for fact in facts
    ]


def compare_pair_times(
    model: NLIModel, baseline: CrossEncoderBaseline, pairs: Pairs
) -> tuple[TimingComparison, float]:
    """Time `model` and `baseline` on `pairs`, and also return their label agreement rate."""
    for warm_up in (model.predict, baseline.predict_labels):
        warm_up(pairs[:16])
    comparison, agreement_count = TimingComparison(len(pairs)), 0
    for start in track_progress(range(0, len(pairs), _PAIR_BATCH_SIZE), "Timing pairs"):
        batch = pairs[start : start + _PAIR_BATCH_SIZE]
        labels = comparison.optimized.time_call(partial(model.predict, batch)).argmax(1)
        agreement_count += int(
            np.sum(labels == comparison.baseline.time_call(partial(baseline.predict_labels, batch)))
        )
    return comparison, agreement_count / len(pairs)


def compare_ranking_times(
    ranker: MemoryRanker,
    judge: Ranker | None,
    baseline: SentenceTransformerLoop,
    examples: Sequence[RankingExample],
) -> TimingComparison:
    """Time `ranker` and `judge` against `baseline` on `examples`, from empty caches.

    The work is that of `eval ranking --no-rerank`.
    """

    def rank_batch(batch: Sequence[RankingExample]) -> object:
        return list(score_examples(ranker, batch, judge))

    for warm_up in (rank_batch, baseline.rank):
        warm_up(examples[:2])
    ranker.bank.clear_cache()
    comparison = TimingComparison(len(examples))
    for start in track_progress(range(0, len(examples), PREFETCH_BATCH_SIZE), "Timing ranking"):
        batch = examples[start : start + PREFETCH_BATCH_SIZE]
        comparison.optimized.time_call(partial(rank_batch, batch))
        comparison.baseline.time_call(partial(baseline.rank, batch))
    return comparison


def clear_cache(agent: Agent) -> None:
    """Clear the caches of the checker and the bank sources of `agent`."""
    if agent.checker:
        agent.checker.clear_cache()
    for source in agent.sources:
        if isinstance(source, BankSource):
            source.clear_cache()
