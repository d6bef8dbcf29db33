"""The examples that a benchmark scores, with their counts and provenance."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from incharacter.core.errors import InputError
from incharacter.tasks.datasets import Split


def draw_seeded_sample[T](items: Sequence[T], limit: int | None, seed: int) -> list[T]:
    """Return at most `limit` of `items`, selected with `seed`, in their original order."""
    if limit is None or limit >= len(items):
        return list(items)
    return [items[index] for index in sorted(random.Random(seed).sample(range(len(items)), limit))]


@dataclass(frozen=True)
class Sample[T]:
    """The `examples` that were drawn from `splits` with `seed`."""

    splits: Sequence[Split[T]]
    examples: list[T]
    sources: list[str]
    """The name of each example's split."""
    seed: int
    scorable_count: int
    """The number of examples that have an answer, before sampling."""

    @classmethod
    def from_splits(
        cls,
        splits: Sequence[Split[T]],
        limit: int | None = None,
        seed: int = 0,
        has_answer: Callable[[T], bool] = lambda _: True,
    ) -> Sample[T]:
        """Draw with `seed` from the examples of `splits` for which `has_answer` is true.

        `limit` applies to all splits together, so that a pooled figure preserves their weights.
        """
        pool = [(s.name, example) for s in splits for example in s.examples if has_answer(example)]
        if not pool:
            names = ", ".join(split.name for split in splits)
            raise InputError(f"{names} has no examples with answers to score. Use another split.")
        sampled = draw_seeded_sample(pool, limit, seed)
        return cls(splits, [e for _, e in sampled], [name for name, _ in sampled], seed, len(pool))

    def get_counts(self) -> dict[str, Any]:
        """Return the report's top-level keys `count`, `sampled` and `partial`."""
        return {
            "count": len(self.examples),
            "sampled": len(self.examples) < self.scorable_count,
            "partial": any(split.partial for split in self.splits),
        }

    def format_notes(self) -> list[str]:
        """Return sentences that state how many examples were scored, excluded or missing."""
        scored = f"{len(self.examples):,} examples"
        if len(self.examples) < self.scorable_count:
            scored = f"a sample of {scored} out of {self.scorable_count:,} (seed {self.seed})"
        notes = [f"Scored {scored} of {', '.join(split.name for split in self.splits)}."]
        if (
            unanswered_count := sum(len(split.examples) for split in self.splits)
            - self.scorable_count
        ):
            notes.append(f"Left out {unanswered_count:,} examples that have no answer to score.")
        return notes + [
            f"{split.name} is partial: it has {len(split.examples):,} examples, and the official "
            f"set has {split.official_count:,}."
            for split in self.splits
            if split.partial
        ]

    def get_provenance(self) -> dict[str, Any]:
        """Return the seed, and each split's example counts and checksum."""
        data = {
            split.name: {
                "scored": self.sources.count(split.name),
                "available": len(split.examples),
                "official": split.official_count,
                "checksum": split.checksum,
            }
            for split in self.splits
        }
        return {"data": data, "seed": self.seed}


def merge_provenance[T](samples: Sequence[Sample[T]]) -> dict[str, Any]:
    """Return the combined provenance of `samples`, which were drawn with one seed."""
    data = {name: d for sample in samples for name, d in sample.get_provenance()["data"].items()}
    return {"data": data, "seed": samples[0].seed}
