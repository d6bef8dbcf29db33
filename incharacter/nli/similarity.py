"""The coherence baselines: similarity between a reply and the last turns, by word embeddings."""

import math
import re

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer

from incharacter.core.text import normalize_text, split_words
from incharacter.zoo.hub import fetch_base_checkpoint
from incharacter.zoo.registry import ModelSpec

_WORD_BATCH_SIZE = 500
_DULL_PHRASE = re.compile(
    r"\b(?:i (?:don't|do not) (?:know|understand|think so)|i(?:'m| am) not sure|i have no idea"
    r"|what (?:do you mean|(?:you're|you are) talking about)|i see|me too|that's (?:cool|nice|good"
    r"|great|interesting|okay))\b"
)


def compute_dullness_penalty(reply: str) -> float:
    """Return 1 + log₁₀((2 + n) / (2 + m)): `reply` has n words, m of them outside dull phrases."""
    words = split_words(normalize_text(reply))
    return 1 + math.log10(
        (2 + len(words)) / (2 + len(split_words(_DULL_PHRASE.sub(" ", " ".join(words)))))
    )


def _normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9))


def _compute_extrema(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(np.take_along_axis(vectors, abs(vectors).argmax(0)[None], 0)[0])


def _compute_greedy_match(vectors: np.ndarray, others: np.ndarray) -> float:
    """Return the mean cosine of each of `vectors` to the nearest of `others`, in batches."""
    batches = np.array_split(_normalize_vectors(vectors), -(-len(vectors) // _WORD_BATCH_SIZE))
    others = _normalize_vectors(others).T
    return float(np.concatenate([(batch @ others).max(1) for batch in batches]).mean())


def compute_word_metrics(left: np.ndarray, right: np.ndarray) -> tuple[float, float, float]:
    """Return Average, Greedy and Extrema (Liu et al. 2016) for word vectors `left` and `right`.

    All are 0 if either has no rows.
    """
    if not (len(left) and len(right)):
        return 0.0, 0.0, 0.0
    return (
        float(_normalize_vectors(left.sum(0)) @ _normalize_vectors(right.sum(0))),
        (_compute_greedy_match(left, right) + _compute_greedy_match(right, left)) / 2,
        float(
            _normalize_vectors(_compute_extrema(left)) @ _normalize_vectors(_compute_extrema(right))
        ),
    )


class WordVectors:
    """A BERT's input embeddings. A word's vector is the mean of its word pieces."""

    def __init__(self, table: np.ndarray, tokenizer: Tokenizer) -> None:
        self._table, self._tokenizer = table, tokenizer
        tokenizer.no_padding()
        tokenizer.no_truncation()

    @classmethod
    def load(cls, spec: ModelSpec) -> WordVectors:
        """Load the embedding table and the tokenizer of `spec`'s base checkpoint."""
        directory = fetch_base_checkpoint(spec, complete=False)
        with safe_open(directory / "model.safetensors", "numpy") as weights:
            table = weights.get_tensor("embeddings.word_embeddings.weight")
        return cls(table, Tokenizer.from_file(str(directory / "tokenizer.json")))

    def embed_words(self, text: str) -> np.ndarray:
        """Return the vectors of the in-vocabulary words of `text`, as [words, width]."""
        unknown_id = self._tokenizer.token_to_id("[UNK]")
        encodings = self._tokenizer.encode_batch_fast(
            split_words(normalize_text(text)), add_special_tokens=False
        )
        word_token_ids = [
            encoding.ids
            for encoding in encodings
            if encoding.ids and unknown_id not in encoding.ids
        ]
        return np.array([self._table[ids].mean(0) for ids in word_token_ids])
