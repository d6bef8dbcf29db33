"""Detect safe replies, which are uninformative and fit any context, by embedding similarity."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from incharacter.core.text import normalize_text
from incharacter.inference.encoder import Encoder
from incharacter.zoo.registry import STOCK_ENCODER, resolve_model

EVASIONS = tuple(Path(__file__).with_name("evasions.txt").read_text("utf-8").splitlines())
"""Model-written examples. None is taken from a data set."""
# About one in 2,000 of MuTual's training options reaches this mean cosine to its neighbours.
_NEIGHBOUR_COUNT, _MIN_MEAN_COSINE = 3, 0.46


class EvasionDetector:
    """A nearest-neighbour detector over `EVASIONS`, embedded by `encoder`."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder, self._examples = encoder, encoder.encode(EVASIONS)

    @classmethod
    def load(cls) -> EvasionDetector:
        """Load the detector with the pretrained sentence encoder."""
        return cls(Encoder.load(resolve_model(STOCK_ENCODER, "encoder")))

    def detect(self, texts: Sequence[str]) -> np.ndarray:
        """Return a boolean array that is true for each of `texts` that is a safe reply."""
        cosines = self.encoder.encode([normalize_text(text) for text in texts]) @ self._examples.T
        return np.asarray(np.sort(cosines)[:, -_NEIGHBOUR_COUNT:].mean(1) >= _MIN_MEAN_COSINE)
