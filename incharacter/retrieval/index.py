"""Search a bank with FAISS, by its messages and by its replies."""

import logging
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np

from incharacter.core.cache import (
    compute_content_key,
    delete_cache_entry,
    find_cache_entry,
    get_or_build_cache_entry,
)
from incharacter.core.errors import InputError
from incharacter.core.text import normalize_text
from incharacter.inference.encoder import Encoder
from incharacter.retrieval.bank import Exchange
from incharacter.retrieval.vectors import extend_index, find_nearest_rows

logger = logging.getLogger(__name__)

_SAMPLE_QUERY_COUNT = 100
_RETRIEVED_COUNT = 40  # from each of the two indexes
_INDEX_VERSION = 2  # increment whenever the stored vectors or `normalize_text` change


def get_or_build_index(
    texts: Sequence[str], encoder: Encoder, cached_count: int = 0, messages: Sequence[str] = ()
) -> faiss.Index:
    """Return a FAISS index of `texts` under `encoder`, built once and then read from the cache.

    If the index of the first `cached_count` texts is cached, it is extended. `messages` are typical
    queries for tuning the index, and default to `texts`.
    """

    def compute_key(count: int) -> str:
        return compute_content_key(_INDEX_VERSION, encoder.fingerprint, texts[:count])

    def encode_rows(rows: np.ndarray) -> np.ndarray:
        return encoder.encode([normalize_text(texts[row]) for row in rows.tolist()])

    def build_index(directory: Path) -> None:
        prefix_directory = find_cache_entry("banks", compute_key(cached_count))
        index = (
            _read_index(prefix_directory) if prefix_directory else faiss.IndexFlatIP(encoder.width)
        )
        logger.info(
            "Encoding %s lines of the bank. This happens once.", f"{len(texts) - index.ntotal:,}"
        )
        index = extend_index(
            index, len(texts), encode_rows, encode_sample_queries(messages or texts, encoder)
        )
        # Use a Python file object, because FAISS can't open every path that Python can.
        with (directory / "index").open("wb") as stream:
            faiss.write_index(index, faiss.PyCallbackIOWriter(stream.write))  # type: ignore[attr-defined]
        encoder.clear_cache()

    index = _read_index(get_or_build_cache_entry("banks", compute_key(len(texts)), build_index))
    if 0 < cached_count < len(texts):
        delete_cache_entry("banks", compute_key(cached_count))
    return index


def encode_sample_queries(messages: Sequence[str], encoder: Encoder) -> np.ndarray:
    """Return `encoder`'s vectors for an evenly spaced sample of `messages`."""
    return encoder.encode(
        [normalize_text(text) for text in messages[:: max(1, len(messages) // _SAMPLE_QUERY_COUNT)]]
    )


def _read_index(directory: Path) -> faiss.Index:
    with (directory / "index").open("rb") as stream:
        return faiss.read_index(faiss.PyCallbackIOReader(stream.read))  # type: ignore[attr-defined]


class SearchResult(NamedTuple):
    """The bank rows retrieved for a message, with their message and reply vectors.

    Rows that matched by message precede those that matched by reply.
    """

    rows: list[int]
    keys: np.ndarray
    values: np.ndarray


class BankIndex:
    """A bank with indexes of its `messages` and `replies`, embedded by the ranker's `encoder`."""

    def __init__(
        self,
        exchanges: Sequence[Exchange],
        encoder: Encoder,
        messages: faiss.Index,
        replies: faiss.Index,
    ) -> None:
        self.exchanges, self.encoder = exchanges, encoder
        self.messages, self.replies = messages, replies
        self._row_by_reply = {exchange.reply: row for row, exchange in enumerate(exchanges)}
        self.search = lru_cache(maxsize=16)(self._search_uncached)

    @classmethod
    def load(
        cls, exchanges: Sequence[Exchange], encoder: Encoder, cached_count: int = 0
    ) -> BankIndex:
        """Index `exchanges` with `encoder`, reusing the index of the first `cached_count`."""
        if not exchanges:
            raise InputError("the bank has no exchanges")
        messages, replies = ([exchange[column] for exchange in exchanges] for column in (0, 1))
        indexes = (
            get_or_build_index(texts, encoder, cached_count, messages)
            for texts in (messages, replies)
        )
        return cls(exchanges, encoder, *indexes)

    def get_stored_vectors(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        """Return the stored vector of each of `texts` that is a reply in the bank."""
        stored_texts = [text for text in texts if text in self._row_by_reply]
        rows = np.array([self._row_by_reply[text] for text in stored_texts], np.int64)
        return dict(zip(stored_texts, self.replies.reconstruct_batch(rows), strict=True))

    def clear_cache(self) -> None:
        """Discard the cached search results and embeddings."""
        self.search.cache_clear()
        self.encoder.clear_cache()

    def _search_uncached(self, message: str) -> SearchResult:
        (vector,) = self.encoder.encode([normalize_text(message)])
        indexes = (self.messages, self.replies)
        rows = list(
            dict.fromkeys(
                row
                for index in indexes
                for row in find_nearest_rows(index, vector, _RETRIEVED_COUNT)
            )
        )
        return SearchResult(rows, *(index.reconstruct_batch(np.array(rows)) for index in indexes))
