"""Calibrate an NLI model's probabilities, and hold the threshold at which a reply is flagged."""

import math
from dataclasses import dataclass

import numpy as np

from incharacter.core.errors import InputError
from incharacter.nli.labels import CONTRADICTION
from incharacter.zoo.settings import CalibrationSettings

# Without this limit, no pair of a long enough reply could reach the threshold.
_MAX_PENALIZED_PASSAGES = 16


def compute_log_length(passage_counts: np.ndarray | int) -> np.ndarray:
    """Return the factor of `length_penalty` for replies of `passage_counts`."""
    return np.asarray(np.log(np.clip(passage_counts, 1, _MAX_PENALIZED_PASSAGES)))


@dataclass(frozen=True)
class Calibration:
    """Platt scaling of the contradiction probability. The fields are `CalibrationSettings`'."""

    slope: float = 1.0
    intercept: float = 0.0
    threshold: float = 0.5
    balanced: float = 0.5
    length_penalty: float = 0.0
    is_fitted: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.threshold <= 1:
            raise InputError(f"`threshold` must be over 0 and at most 1, not {self.threshold}")

    @classmethod
    def from_settings(cls, settings: CalibrationSettings | None) -> Calibration:
        """Return the calibration that `settings` stores, or the identity if there is none."""
        return cls(**settings.model_dump(), is_fitted=True) if settings else cls()

    def to_settings(self) -> CalibrationSettings:
        """Return the values that `model.json` stores."""
        return CalibrationSettings(
            **{name: getattr(self, name) for name in CalibrationSettings.model_fields}
        )

    def compute_confidence(self, scores: np.ndarray) -> float:
        """Return the highest contradiction in the rows of `scores` where that class is likeliest.

        With a fitted threshold, it is 0 unless a row reaches that threshold.
        """
        contradiction = scores[:, CONTRADICTION]
        if self.is_fitted and contradiction.max(initial=0) < self.threshold:
            return 0.0
        return float(contradiction[scores.argmax(1) == CONTRADICTION].max(initial=0))

    @property
    def boundary(self) -> float:
        """The threshold for a reply of one passage, as the model's own log-odds."""
        odds = self.threshold / max(1 - self.threshold, 1e-12)
        return (math.log(odds) - self.intercept) / self.slope

    def apply(self, probabilities: np.ndarray, passage_count: int = 1) -> np.ndarray:
        """Return the calibrated `probabilities` of the pairs of a reply of `passage_count`."""
        clipped = np.maximum(probabilities, 1e-12)
        others = clipped[:, :CONTRADICTION].sum(1, keepdims=True)
        offset = self.intercept - self.length_penalty * compute_log_length(passage_count)
        odds = (clipped[:, CONTRADICTION:] / others) ** self.slope * np.exp(offset)
        return np.asarray(np.hstack([clipped[:, :CONTRADICTION] / others, odds]) / (1 + odds))
