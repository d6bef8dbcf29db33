"""Sentence embeddings, from a sentence-transformers model with mean pooling."""

from collections.abc import Iterable, Sequence

import numpy as np

from incharacter.core.batch_cache import BatchCache
from incharacter.inference.runner import ModelRunner
from incharacter.zoo.registry import ModelSpec

_MAX_FAST_PATH_ERROR = 0.15  # the distance between unit vectors whose cosine is .99
_TEXT_BATCH_SIZE, _CACHE_SIZE = 20_000, 40_000


class Encoder:
    """A sentence encoder with a cache of recent embeddings."""

    def __init__(self, runner: ModelRunner) -> None:
        self._runner = runner
        self.fingerprint = runner.fingerprint
        self.width = self._compute_embeddings([""]).shape[1]
        self._cache = BatchCache[str, np.ndarray](self._compute_embeddings, size=_CACHE_SIZE)

    @classmethod
    def load(cls, spec: ModelSpec) -> Encoder:
        """Load the encoder of `spec`."""
        return cls(ModelRunner.load(spec))

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Return the unit vectors of `texts`, as [texts, width], and cache them."""
        return np.array(self._cache.get(texts), np.float32).reshape(len(texts), self.width)

    def prefetch_embeddings(self, texts: Iterable[str]) -> None:
        """Cache the embeddings of `texts` in shared batches, ahead of many small `encode` calls."""
        self._cache.get(list(dict.fromkeys(texts))[:_CACHE_SIZE])

    def clear_cache(self) -> None:
        """Discard the cached embeddings."""
        self._cache.clear()

    def _compute_embeddings(self, texts: Sequence[str]) -> np.ndarray:
        parts = []
        for start in range(0, len(texts), _TEXT_BATCH_SIZE):
            windows, starts = self._runner.tokenize_windows(texts[start : start + _TEXT_BATCH_SIZE])
            vectors = self._runner.run(
                windows, self._runner.backend.fast_path_error > _MAX_FAST_PATH_ERROR
            )
            # A text too long for the model is the mean of its windows.
            lengths = np.array([[len(window)] for window in windows], np.float32)
            parts.append(np.add.reduceat(vectors * lengths, starts))
        embeddings = np.concatenate(parts)
        return np.asarray(embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True))
