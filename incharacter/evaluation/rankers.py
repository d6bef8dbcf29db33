"""The rankers that a benchmark can name: trained models, baselines, and imported callables."""

import importlib
import inspect
import random
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from incharacter.agents.ranker import MemoryRanker, Ranker
from incharacter.core.dialogue import Persona, Turn, get_last_message
from incharacter.core.errors import ModelError
from incharacter.core.text import normalize_text, split_words
from incharacter.inference.encoder import Encoder
from incharacter.zoo.registry import DEFAULT_RANKER, ModelSpec, resolve_model

_REMEDY = (
    "Name a function score(persona, history, candidates), an object with such a method, or a "
    "callable that returns one."
)


class RandomRanker:
    """A baseline whose scores are pseudo-random, determined by `seed` and the example."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def score(
        self, persona: Persona, history: Sequence[Turn], candidates: Sequence[str]
    ) -> np.ndarray:
        """Return the score of each of `candidates`, given `persona` and `history`."""
        rng = random.Random(ascii((self._seed, persona, history, candidates)))
        return np.array([rng.random() for _ in candidates])


class TfidfRanker:
    """A baseline: TF-IDF cosine to the last message and the persona, fitted per example."""

    def score(
        self, persona: Persona, history: Sequence[Turn], candidates: Sequence[str]
    ) -> np.ndarray:
        """Return the score of each of `candidates`, given `persona` and `history`."""
        texts = [" ".join([get_last_message(history), *persona.facts]), *candidates]
        if not any(map(split_words, texts)):
            return np.zeros(len(candidates))
        vectors = TfidfVectorizer(analyzer=split_words).fit_transform(texts)
        return np.asarray((vectors[1:] @ vectors[0].T).toarray()[:, 0])


class CosineRanker:
    """The default ranker's encoder, untrained: cosine to the message plus to the nearest fact."""

    def __init__(self) -> None:
        ranker_spec = resolve_model(DEFAULT_RANKER, "ranker")
        self.spec = ModelSpec.from_base("cosine", "ranker", ranker_spec.base, ranker_spec.revision)
        self._encoder = Encoder.load(self.spec)

    def score(
        self, persona: Persona, history: Sequence[Turn], candidates: Sequence[str]
    ) -> np.ndarray:
        """Return the score of each of `candidates`, given `persona` and `history`."""
        queries = [get_last_message(history), *(claim.text for claim in persona.claims)]
        vectors = self._encoder.encode([normalize_text(text) for text in (*queries, *candidates)])
        similarities = vectors[len(queries) :] @ vectors[: len(queries)].T
        return np.asarray(similarities[:, 0] + similarities[:, 1:].max(1, initial=0))


class ImportedRanker:
    """Wraps a user's `score` function and validates its output, so that a bug is not scored."""

    def __init__(self, name: str, score: Callable[..., Any]) -> None:
        self._name, self._score = name, score

    @classmethod
    def load(cls, name: str) -> ImportedRanker:
        """Import the ranker `name`, given as `module:attribute`. Raises ModelError on failure."""
        module, _, attribute = name.partition(":")
        if str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        try:
            target = getattr(importlib.import_module(module), attribute)
            if inspect.isclass(target) or (
                _accepts_arguments(target, 0) and not _accepts_arguments(target, 3)
            ):
                target = target()
        except Exception as error:  # it is the user's code, so anything can be raised
            raise ModelError(f"Can't load the ranker {name}: {error!r}. {_REMEDY}") from None
        score = getattr(target, "score", target)
        if not _accepts_arguments(score, 3):
            raise ModelError(f"{name} is not a ranker. {_REMEDY}")
        return cls(name, score)

    def score(
        self, persona: Persona, history: Sequence[Turn], candidates: Sequence[str]
    ) -> np.ndarray:
        """Return the score of each of `candidates`, given `persona` and `history`."""
        try:
            scores = np.asarray(self._score(persona, history, list(candidates)), float)
        except Exception as error:
            raise ModelError(f"The ranker {self._name} failed: {error!r}. Fix it.") from None
        if scores.shape != (len(candidates),) or not np.isfinite(scores).all():
            raise ModelError(
                f"The ranker {self._name} must return one finite number for each of the "
                f"{len(candidates)} candidates. It gave {np.array2string(scores, threshold=6)}."
            )
        return scores


def _accepts_arguments(function: Any, argument_count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * argument_count)
    except TypeError, ValueError:
        return False
    return True


def load_ranker(name: str, seed: int = 0) -> Ranker:
    """Load the ranker `name`: a baseline, `module:callable`, a zoo name or a directory.

    `seed` applies to the random baseline.
    """
    baselines: dict[str, Callable[[], Ranker]] = {
        "random": lambda: RandomRanker(seed),
        "tfidf": TfidfRanker,
        "cosine": CosineRanker,
    }
    if name in baselines:
        return baselines[name]()
    if re.fullmatch(r"[\w.]+:\w+", name):
        return ImportedRanker.load(name)
    try:
        return MemoryRanker.load(name)
    except ModelError as error:
        alternatives = f"A benchmark also takes {', '.join(baselines)} or MODULE:CALLABLE."
        raise ModelError(f"{str(error).rstrip('.')}. {alternatives}") from None
