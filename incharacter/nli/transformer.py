"""A transformer cross-encoder for NLI, run by `ModelRunner`."""

from collections.abc import Sequence

import numpy as np

from incharacter.inference.runner import ModelRunner
from incharacter.nli.labels import CONTRADICTION, LABELS, get_label_columns
from incharacter.zoo.hub import read_label_names
from incharacter.zoo.registry import ModelSpec
from incharacter.zoo.settings import NliSettings

_EXACT_MARGIN_FACTOR = 2.0  # a margin below this multiple of the fast-path error is run in fp32


def softmax(logits: np.ndarray) -> np.ndarray:
    """Return the softmax of `logits` along the last axis, in double precision."""
    exponentials = np.exp(logits.astype(float) - logits.max(-1, keepdims=True))
    return np.asarray(exponentials / exponentials.sum(-1, keepdims=True))


class TransformerNLI:
    """An `NLIModel` that runs a cross-encoder in low precision, and in fp32 near a boundary."""

    def __init__(self, spec: ModelSpec[NliSettings], runner: ModelRunner) -> None:
        self.spec = spec
        self._runner = runner
        self._columns = get_label_columns(runner.backend.labels, spec.name)

    @classmethod
    def load(cls, spec: ModelSpec[NliSettings]) -> TransformerNLI:
        """Load the model of `spec`. Raise ModelError if its labels are not NLI labels."""
        if spec.directory is None:
            get_label_columns(read_label_names(spec), spec.name)  # fail before the slow export
        return cls(spec, ModelRunner.load(spec))

    def predict(
        self, pairs: Sequence[tuple[str, str]], boundary: float | None = None
    ) -> np.ndarray:
        """Return class probabilities for `pairs`. See `NLIModel.predict` for `boundary`."""
        if not pairs:
            return np.empty((0, len(LABELS)))
        windows, starts = self._runner.tokenize_windows(pairs)
        logits = self._runner.run(windows)
        margins = np.diff(np.sort(logits))[:, -1]
        if boundary is not None:
            entailment, neutral, contradiction = logits[:, self._columns].T
            margins = abs(contradiction - np.logaddexp(entailment, neutral) - boundary)
        if len(
            uncertain_rows := np.flatnonzero(
                margins < _EXACT_MARGIN_FACTOR * self._runner.backend.fast_path_error
            )
        ):
            logits[uncertain_rows] = self._runner.run(
                [windows[index] for index in uncertain_rows], exact=True
            )
        # A pair that is too long for the model gets its most contradictory window's output.
        per_pair = np.split(softmax(logits[:, self._columns]), starts[1:])
        return np.array([rows[rows[:, CONTRADICTION].argmax()] for rows in per_pair])
