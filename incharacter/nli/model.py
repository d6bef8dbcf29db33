"""The interface of NLI models, and the function that loads one by name."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol

import numpy as np

from incharacter.nli.transformer import TransformerNLI
from incharacter.zoo.registry import DEFAULT_NLI, ModelSpec, resolve_model
from incharacter.zoo.settings import NliSettings


class NLIModel(Protocol):
    """A three-class NLI model."""

    spec: ModelSpec[NliSettings]

    def predict(
        self, pairs: Sequence[tuple[str, str]], boundary: float | None = None
    ) -> np.ndarray:
        """Return probabilities in LABELS order for each (premise, hypothesis) of `pairs`.

        An approximate model recomputes low-margin predictions exactly. The margin is between the
        top two classes or, given `boundary`, between it and the log-odds of a contradiction.
        """


def load_nli(name: str | Path = DEFAULT_NLI, kind: Literal["nli", "coherence"] = "nli") -> NLIModel:
    """Load the model `name` of `kind`. `name` is a zoo name, a Hugging Face id or a directory."""
    spec = resolve_model(name, kind)
    if spec.settings.architecture:
        from incharacter.nli.recurrent import RecurrentNLI  # only these models need torch

        return RecurrentNLI.load(spec)
    return TransformerNLI.load(spec)
