"""Semantic similarity between a message and the bank's messages, or other texts.

The ranker's encoder is trained to predict replies, so it conflates "I spilled my coffee" with "I
had too much coffee". The pretrained encoder still distinguishes them.
"""

from collections.abc import Sequence

import faiss
import numpy as np

from incharacter.core.text import normalize_text
from incharacter.inference.encoder import Encoder
from incharacter.retrieval.bank import Exchange
from incharacter.retrieval.index import get_or_build_index
from incharacter.retrieval.vectors import find_nearest_rows
from incharacter.zoo.registry import STOCK_ENCODER, resolve_model

SIMILARITY_WEIGHT = 12.0
"""The bonus to the ranker's score per unit of cosine similarity. Tuned on `chat-valid`."""


class SimilarityIndex:
    """An index of the bank's `messages` under the pretrained `encoder`."""

    def __init__(self, encoder: Encoder, messages: faiss.Index) -> None:
        self.encoder, self.messages = encoder, messages

    @classmethod
    def load(cls, exchanges: Sequence[Exchange], cached_count: int = 0) -> SimilarityIndex:
        """Index the messages of `exchanges`, reusing the index of the first `cached_count`."""
        encoder = Encoder.load(resolve_model(STOCK_ENCODER, "encoder"))
        return cls(
            encoder,
            get_or_build_index([exchange.message for exchange in exchanges], encoder, cached_count),
        )

    def compute_bank_similarities(
        self, message: str, count: int, extra_rows: Sequence[int] = ()
    ) -> dict[int, float]:
        """Return the cosine of `message` to its `count` nearest rows and to `extra_rows`."""
        (vector,) = self.encoder.encode([normalize_text(message)])
        rows = [*find_nearest_rows(self.messages, vector, count), *extra_rows]
        cosines = self.messages.reconstruct_batch(np.array(rows)) @ vector
        return dict(zip(rows, cosines.tolist(), strict=True))

    def compute_text_similarities(self, message: str, texts: Sequence[str]) -> list[float]:
        """Return the cosine of `message` to each of `texts`."""
        vectors = self.encoder.encode([normalize_text(message), *texts])
        return list((vectors[1:] @ vectors[0]).tolist())
