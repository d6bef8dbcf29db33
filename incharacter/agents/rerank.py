"""Re-ranking as in Welleck et al. (2019): s'ᵢ = sᵢ − λ (s₁ − s_k) cᵢ, evaluated lazily."""

import hashlib
import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from incharacter.core.dialogue import Candidate, Verdict
from incharacter.core.errors import InputError

type _SortKey = tuple[float, bool, bytes, int]
type CheckFunction = Callable[[Sequence[str]], Sequence[Verdict | None]]


def _compute_sort_key(candidate: Candidate) -> _SortKey:
    """Break ties by the flag and then by a hash of the text, so that input order has no effect."""
    digest = hashlib.blake2b(candidate.text.encode(errors="replace"), digest_size=8).digest()
    return -candidate.final_score, candidate.flagged, digest, candidate.index


def rank_by_score(texts: Sequence[str], scores: Sequence[float]) -> list[Candidate]:
    """Return `texts` as candidates with their `scores`, best first."""
    scored = enumerate(zip(texts, scores, strict=True))
    return sort_candidates(Candidate(text, float(score), index) for index, (text, score) in scored)


def sort_candidates(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Return `candidates` in descending order of final score."""
    return sorted(candidates, key=_compute_sort_key)


@dataclass(frozen=True)
class Reranking:
    """The parameters λ and k of the contradiction penalty."""

    weight: float = 1.0
    """The paper's λ."""
    k: int = 10

    def __post_init__(self) -> None:
        if not (math.isfinite(self.weight) and self.weight >= 0 and self.k >= 1):
            raise InputError(
                f"lambda must be at least 0 and k at least 1, not {self.weight} and {self.k}"
            )

    def compute_full_penalty(self, ranked: Sequence[Candidate]) -> float:
        """Return λ (s₁ − s_k) for the sorted candidates `ranked`.

        With fewer than k candidates, their mean gap is extrapolated to rank k.
        """
        last_index = min(self.k, len(ranked)) - 1
        if last_index < 1:
            return 0.0
        return (
            self.weight * (ranked[0].score - ranked[last_index].score) * ((self.k - 1) / last_index)
        )


class LazyOrder(Iterator[Candidate]):
    """An iterator over `ranked` in final order, which calls `check` only when necessary.

    It checks `batch_size` candidates at a time, and subtracts `full_penalty` times each verdict's
    confidence. A penalty only lowers a score, so a checked candidate that outranks the best
    unchecked one has its final rank. Every consumed prefix is therefore exact.
    """

    def __init__(
        self,
        ranked: Sequence[Candidate],
        full_penalty: float,
        check: CheckFunction,
        batch_size: int = 1,
    ) -> None:
        self._ranked, self._full_penalty = ranked, full_penalty
        self._check, self._batch_size = check, batch_size
        self._heap: list[tuple[_SortKey, Candidate]] = []
        self.checked: list[Candidate] = []

    def __next__(self) -> Candidate:
        while batch := self._ranked[len(self.checked) : len(self.checked) + self._batch_size]:
            if self._heap and self._heap[0][0] < _compute_sort_key(batch[0]):
                break
            for candidate, verdict in zip(
                batch, self._check([candidate.text for candidate in batch]), strict=True
            ):
                penalty = self._full_penalty * verdict.confidence if verdict else 0.0
                self.checked.append(replace(candidate, penalty=penalty, verdict=verdict))
                heapq.heappush(self._heap, (_compute_sort_key(self.checked[-1]), self.checked[-1]))
        if not self._heap:
            raise StopIteration
        return heapq.heappop(self._heap)[1]
