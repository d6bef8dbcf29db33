"""The persona-aware key-value memory ranker."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Protocol

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from incharacter.agents.memory_network import (
    KEY_COUNT,
    WEIGHTS_FILE,
    Memory,
    format_context,
    score_candidates,
)
from incharacter.core.dialogue import Persona, Turn, get_last_message, get_speaker_texts
from incharacter.core.errors import ModelError
from incharacter.core.text import normalize_text
from incharacter.inference.encoder import Encoder
from incharacter.retrieval.bank import load_default_exchanges, load_exchanges
from incharacter.retrieval.index import BankIndex
from incharacter.zoo.registry import DEFAULT_RANKER, ModelSpec, resolve_model
from incharacter.zoo.settings import RankerSettings

_CANDIDATE_BATCH_SIZE = 2_000


class Ranker(Protocol):
    """The interface of a model that scores candidate replies."""

    def score(
        self, persona: Persona, history: Sequence[Turn], candidates: Sequence[str]
    ) -> np.ndarray:
        """Return a score per item of `candidates`, given `persona` and `history`.

        Higher is better.
        """


class MemoryRanker:
    """A key-value memory network over the persona, the history and a `bank` of exchanges."""

    def __init__(
        self, spec: ModelSpec[RankerSettings], weights: Mapping[str, np.ndarray], bank: BankIndex
    ) -> None:
        self.spec, self.encoder, self.bank = spec, bank.encoder, bank
        self.weights = {name: value.astype(np.float32) for name, value in weights.items()}

    @classmethod
    def load(
        cls, name: str | Path = DEFAULT_RANKER, bank: str | Path | None = None
    ) -> MemoryRanker:
        """Load the ranker `name` with the bank in the directory `bank`, or the packaged one."""
        spec = resolve_model(name, "ranker")
        if spec.directory is None or not (spec.directory / WEIGHTS_FILE).is_file():
            raise ModelError(
                f"{name} is not a trained ranker. Use {DEFAULT_RANKER}, or a directory from: "
                "incharacter train ranker"
            )
        exchanges = (
            load_default_exchanges() if bank is None else load_exchanges(Path(bank).expanduser())
        )
        try:
            weights = load_file(spec.directory / WEIGHTS_FILE)
        except SafetensorError:
            raise ModelError(
                f"{spec.directory / WEIGHTS_FILE} is damaged. Train it again."
            ) from None
        return cls(spec, weights, BankIndex.load(exchanges, Encoder.load(spec)))

    def score(
        self, persona: Persona, history: Sequence[Turn], candidates: Sequence[str]
    ) -> np.ndarray:
        """Return the log-odds of each of `candidates`, given `persona` and `history`."""
        # Batched to bound memory, since each candidate is compared with every fact and turn.
        starts = range(0, len(candidates), _CANDIDATE_BATCH_SIZE)
        parts = (candidates[start : start + _CANDIDATE_BATCH_SIZE] for start in starts)
        return np.concatenate([[], *(self._score_batch(persona, history, part) for part in parts)])

    def _score_batch(
        self, persona: Persona, history: Sequence[Turn], candidates: Sequence[str]
    ) -> np.ndarray:
        retrieved = self.bank.search(get_last_message(history))
        vectors = self.bank.get_stored_vectors(candidates)
        parts = self._collect_memory_texts(persona, history)
        parts.append([normalize_text(text) for text in candidates if text not in vectors])
        encoded = self.encoder.encode([text for part in parts for text in part])
        *memory_vectors, new_vectors = np.split(
            encoded, np.cumsum([len(part) for part in parts[:-1]])
        )
        vectors |= zip(
            [text for text in candidates if text not in vectors], new_vectors, strict=True
        )
        empty = np.zeros((1, self.encoder.width), np.float32)
        slots = (*memory_vectors, retrieved.keys[:KEY_COUNT], retrieved.values[:KEY_COUNT])
        memory = Memory(*((part if len(part) else empty)[None] for part in slots))
        stacked = np.array([vectors[text] for text in candidates]).reshape(
            1, -1, self.encoder.width
        )
        return np.asarray(score_candidates(np, self.weights, memory, stacked)[0])

    def prefetch_embeddings(
        self, turns: Iterable[tuple[Persona, Sequence[Turn], Sequence[str]]]
    ) -> None:
        """Cache the embeddings that `score` needs for `turns`, a few hundred argument tuples."""
        texts: list[str] = []
        for persona, history, candidates in turns:
            texts += chain(
                *self._collect_memory_texts(persona, history), map(normalize_text, candidates)
            )
        self.encoder.prefetch_embeddings(texts)

    @staticmethod
    def _collect_memory_texts(persona: Persona, history: Sequence[Turn]) -> list[list[str]]:
        """Return the texts of each memory part. Every fact and turn has a slot: none is evicted."""
        return [
            [format_context(history)],
            [normalize_text(get_last_message(history))],
            [claim.text for claim in persona.claims],
            [normalize_text(text) for text in get_speaker_texts("bot", history)],
            [normalize_text(text) for text in get_speaker_texts("partner", history)],
        ]
