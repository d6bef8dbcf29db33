"""Assign sentences to the train, dev and test splits."""

import hashlib
from dataclasses import dataclass

from incharacter.tasks.builder.triples import to_template


@dataclass(frozen=True)
class SplitAssigner:
    """Assigns sentences to splits by a hash of `seed` and their template."""

    held_out: float
    """The fraction of sentences in each of dev and test."""
    seed: int

    @property
    def fractions(self) -> dict[str, float]:
        """The expected fraction of sentences in each split."""
        if not self.held_out:
            return {"train": 1}
        return {"train": 1 - 2 * self.held_out, "dev": self.held_out, "test": self.held_out}

    def assign_split(self, text: str) -> str:
        """Return the split of `text`. Variants in case, punctuation or numbers share a split."""
        key = f"{self.seed} {to_template(text)}".encode(errors="replace")
        quantile = int.from_bytes(hashlib.sha256(key).digest()[:6], "big") / 256**6
        return (
            "dev"
            if quantile < self.held_out
            else "test"
            if quantile < 2 * self.held_out
            else "train"
        )
