"""Time a turn with a large bank, a long history or a large persona, against a typical turn."""

from collections.abc import Mapping, Sequence
from functools import partial

import faiss
import numpy as np

from incharacter.agents.agent import Agent
from incharacter.agents.ranker import MemoryRanker
from incharacter.core.dialogue import Persona, Turn
from incharacter.core.messages import parse_history
from incharacter.core.text import normalize_text
from incharacter.evaluation.speed.comparisons import Stopwatch, clear_cache
from incharacter.evaluation.speed.workload import Workload
from incharacter.personas.parser import parse_persona
from incharacter.retrieval.bank import Exchange
from incharacter.retrieval.index import BankIndex, encode_sample_queries
from incharacter.retrieval.persona import PersonaSource
from incharacter.retrieval.replies import BankSource
from incharacter.retrieval.similarity_index import SimilarityIndex
from incharacter.retrieval.vectors import NEIGHBOUR_COUNT, VectorProvider, extend_index

_TIMED_TURN_COUNT, _LARGE_SIZE, _BATCH_SIZE = 30, 500, 50_000
_TARGET_FACT, _CONTRADICTION = "I have never had a passport.", "I renewed my passport last week."
Scenario = tuple[Agent, Persona, Sequence[Turn]]


def _measure_mean_turn_ms(scenario: Scenario, messages: Sequence[str]) -> float:
    """Return the mean turn time for `messages`, with the persona and history already cached."""
    agent, persona, history = scenario
    clear_cache(agent)
    stopwatch = Stopwatch()
    for message in ["What do you do?", *messages]:
        stopwatch.time_call(partial(agent.respond, persona, [*history, Turn("partner", message)]))
    return 1000 * float(np.mean(stopwatch.durations[1:]))


def time_long_chats(agent: Agent, workload: Workload) -> Mapping[str, float]:
    """Return the slowdown of `agent` with 500 turns and with 500 facts taken from `workload`.

    Also return whether a contradiction of the earliest turn and of the last fact is detected.
    """
    assert agent.checker
    messages, small_persona = workload.lines[-_TIMED_TURN_COUNT:], parse_persona(workload.facts[:5])
    large_persona = parse_persona([*workload.facts[: _LARGE_SIZE - 1], _TARGET_FACT])
    lines = [*["Hello.", _TARGET_FACT], *(workload.lines * _LARGE_SIZE)[: 2 * _LARGE_SIZE - 4], ""]
    long_history, short_history = parse_history(lines)[:-1], parse_history(lines)[2:10]
    baseline_ms = _measure_mean_turn_ms((agent, small_persona, short_history), messages)
    verdicts = (
        agent.checker.check(_CONTRADICTION, small_persona, long_history),
        agent.checker.check(_CONTRADICTION, large_persona),
    )
    return {
        "long_chat_ratio": _measure_mean_turn_ms((agent, small_persona, long_history), messages)
        / baseline_ms,
        "large_persona_ratio": _measure_mean_turn_ms(
            (agent, large_persona, short_history), messages
        )
        / baseline_ms,
        "far_clashes_caught": all(verdict.evidence == _TARGET_FACT for verdict in verdicts),
    }


def time_large_bank(agent: Agent, workload: Workload, size: int) -> Mapping[str, float]:
    """Return the slowdown and recall of `agent` on `workload` with a bank of `size` exchanges.

    Encoding that many would be slow, so each vector blends three of the default bank's.
    """
    ranker, source = agent.ranker, agent.sources[0]
    assert isinstance(ranker, MemoryRanker) and isinstance(source, BankSource)
    bank, similarity_index, messages = (
        ranker.bank,
        source.similarity_index,
        workload.lines[-_TIMED_TURN_COUNT:],
    )
    rng = np.random.default_rng(0)
    parents = rng.integers(len(bank.exchanges), size=(size, 3))
    weights = np.sort(rng.dirichlet([1, 1, 1], size).astype(np.float32))[:, ::-1]
    indexes, recalls = [], []
    for base_index, encoder in (
        (bank.messages, bank.encoder),
        (bank.replies, bank.encoder),
        (similarity_index.messages, similarity_index.encoder),
    ):
        vectors = partial(
            _blend_vectors, base_index.reconstruct_n(0, base_index.ntotal), parents, weights
        )
        queries = encode_sample_queries([exchange.message for exchange in bank.exchanges], encoder)
        indexes.append(extend_index(faiss.IndexFlatIP(encoder.width), size, vectors, queries))
        test_queries = encoder.encode(
            [normalize_text(message) for message in workload.lines[-100:]]
        )
        recalls.append(_compute_recall(indexes[-1], vectors, test_queries))
    parent_exchanges = (bank.exchanges[row] for row in parents[:, 0].tolist())
    exchanges = [Exchange(f"{m} {n}", f"{r} {n}") for n, (m, r) in enumerate(parent_exchanges)]
    large_bank = BankIndex(exchanges, bank.encoder, *indexes[:2])
    large_similarity_index = SimilarityIndex(similarity_index.encoder, indexes[2])
    large_agent = Agent(
        [BankSource(large_bank, large_similarity_index), PersonaSource(large_similarity_index)],
        MemoryRanker(ranker.spec, ranker.weights, large_bank),
        agent.checker,
        min_score=agent.min_score,
        judge=agent.judge,
    )
    persona, history = parse_persona(workload.facts[:5]), parse_history(workload.lines[:9])[:-1]
    baseline_ms, large_bank_ms = (
        _measure_mean_turn_ms((bot, persona, history), messages) for bot in (agent, large_agent)
    )
    return {
        "bank_size": size,
        "large_bank_ratio": large_bank_ms / baseline_ms,
        "bank_recall@100": min(recalls),
    }


def _blend_vectors(
    base: np.ndarray, parents: np.ndarray, weights: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    blends = sum(base[parents[rows, n]] * weights[rows, n, None] for n in range(3))
    return np.asarray(blends / np.linalg.norm(blends, axis=1, keepdims=True))


def _compute_recall(index: faiss.Index, vectors: VectorProvider, queries: np.ndarray) -> float:
    """Return the recall of `index` for `queries`, against exact search over `vectors`."""
    exact = faiss.ResultHeap(len(queries), NEIGHBOUR_COUNT, keep_max=True)
    for start in range(0, index.ntotal, _BATCH_SIZE):
        batch = vectors(np.arange(start, min(start + _BATCH_SIZE, index.ntotal)))
        scores, rows = faiss.knn(queries, batch, NEIGHBOUR_COUNT, faiss.METRIC_INNER_PRODUCT)
        exact.add_result(scores, rows + start)
    exact.finalize()
    neighbours = index.search(queries, NEIGHBOUR_COUNT)[1]
    return float(np.mean([np.isin(*rows).mean() for rows in zip(exact.I, neighbours, strict=True)]))
