"""Select the few premises that a passage could contradict, so that the NLI model skips the rest."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from incharacter.core.errors import ModelError
from incharacter.inference.encoder import Encoder
from incharacter.zoo.registry import ModelSpec, resolve_model
from incharacter.zoo.settings import GateSettings


def resolve_gate(name: str | Path) -> ModelSpec[GateSettings]:
    """Return the spec of the trained gate `name`."""
    spec = resolve_model(name, "gate")
    if spec.directory is None:
        raise ModelError(f"{name} is not a trained gate. Make one with: incharacter train gate")
    return spec


class Gate:
    """An encoder that is trained to embed contradicting statements close together."""

    def __init__(self, encoder: Encoder, settings: GateSettings) -> None:
        self.encoder, self.settings = encoder, settings

    @classmethod
    def load(cls, name: str | Path) -> Gate:
        """Load the gate `name`: a zoo name or a directory."""
        spec = resolve_gate(name)
        return cls(Encoder.load(spec), spec.settings)

    def select_pairs(
        self, premises: Sequence[str], hypotheses: Sequence[str], max_count: int | None = None
    ) -> list[tuple[int, int]]:
        """Return the (premise, hypothesis) indices to score, nearest premise first.

        Each of `hypotheses` gets at most `max_count` of `premises`, by default `settings.most`.
        """
        vectors = self.encoder.encode([*premises, *hypotheses])
        similarities = vectors[len(premises) :] @ vectors[: len(premises)].T
        return [
            (int(premise), hypothesis)
            for hypothesis, row in enumerate(similarities)
            for premise in np.argsort(-row, kind="stable")[: max_count or self.settings.most]
            if row[premise] >= self.settings.floor
        ]
