"""Tokenised training texts, and batches of them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, cast

import numpy as np
import torch
from peft import PeftModel
from transformers import PreTrainedModel

from incharacter.inference.checkpoints import InferenceModule
from incharacter.training.loop import enable_mixed_precision

logger = logging.getLogger(__name__)

MAX_TOKENS = 128
_TOKENIZER_BATCH_SIZE = 20_000


@dataclass(frozen=True)
class TokenizedTexts:
    """The token ids of all training texts or pairs, in one padded array."""

    ids: np.ndarray
    """[texts, tokens], padded."""
    lengths: np.ndarray
    second_starts: np.ndarray
    """The offset of each pair's second segment, or its length if the model has no segments."""

    @classmethod
    def from_texts(cls, tokenizer: Any, inputs: Sequence[Any], max_tokens: int) -> TokenizedTexts:
        """Tokenise `inputs`, texts or pairs, with `tokenizer`, truncating them to `max_tokens`."""
        ids = np.full((len(inputs), max_tokens), tokenizer.pad_token_id or 0, np.int32)
        lengths, second_starts = np.zeros((2, len(inputs)), np.int32)
        for start in range(0, len(inputs), _TOKENIZER_BATCH_SIZE):
            chunk = list(inputs[start : start + _TOKENIZER_BATCH_SIZE])
            encoded = tokenizer(chunk, truncation=True, max_length=max_tokens)
            for row, encoding in enumerate(encoded.encodings, start):
                lengths[row] = len(encoding)
                ids[row, : len(encoding)] = encoding.ids
                second_starts[row] = len(encoding) - sum(encoding.type_ids)
        if truncated_count := int((lengths == max_tokens).sum()):
            logger.warning(
                "%s of %s training texts were truncated to %d tokens.",
                f"{truncated_count:,}",
                f"{len(inputs):,}",
                max_tokens,
            )
        return cls(ids, lengths, second_starts)

    def __len__(self) -> int:
        return len(self.ids)

    def run_model(self, rows: np.ndarray, model: Any) -> torch.Tensor:
        """Return `model`'s logits or unit vectors for the texts at the indices `rows`."""
        positions = np.arange(min(-(-self.lengths[rows].max() // 4) * 4, self.ids.shape[1]))
        mask = positions < self.lengths[rows, None]
        segments = mask & (positions >= self.second_starts[rows, None])
        inputs = (self.ids[rows, : len(positions)], segments, mask)
        with enable_mixed_precision():
            output = _get_forward_module(model)(
                *(torch.from_numpy(array).to(model.device).long() for array in inputs)
            )
        return torch.Tensor.float(output)


@lru_cache(maxsize=1)
def _get_forward_module(model: Any) -> torch.nn.Module:
    body = model.get_base_model() if isinstance(model, PeftModel) else model
    if isinstance(body, PreTrainedModel):
        return InferenceModule(body, is_encoder=body.base_model is body, frozen=False)
    return cast(torch.nn.Module, model)


def build_length_sorted_batches(
    lengths: np.ndarray, batch_size: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return batches of up to `batch_size` indices with similar `lengths`, shuffled by `rng`.

    Similar lengths minimise padding.
    """
    # The noise mixes sources that differ in length, and so in label, into each batch.
    order = np.argsort(np.log(lengths) + rng.normal(0, 0.15, len(lengths)))
    batches = np.array_split(order, -(-len(order) // batch_size))
    return [batches[index] for index in rng.permutation(len(batches))]


def split_into_batches(rows: np.ndarray, batch_size: int) -> list[np.ndarray]:
    """Split `rows` into consecutive batches of at most `batch_size`."""
    return [rows[start : start + batch_size] for start in range(0, len(rows), batch_size)]
