"""Differentiable sentence embeddings, for the recipes that train an encoder."""

from typing import Any

import numpy as np
import torch

from incharacter.inference.encoder import Encoder
from incharacter.inference.runtime import choose_device
from incharacter.training.tokens import TokenizedTexts, split_into_batches
from incharacter.zoo.registry import STOCK_ENCODER, resolve_model

_INVERSE_TEMPERATURE = 20.0


def embed_texts(model: Any, tokens: TokenizedTexts, indices: np.ndarray) -> torch.Tensor:
    """Return `model`'s unit vector for each of `indices` into `tokens`, and zeros for -1.

    `indices` may have any shape.
    """
    unique_indices, inverse_indices = np.unique(np.append(indices, -1), return_inverse=True)
    order = np.argsort(tokens.lengths[unique_indices[1:]])
    batches = split_into_batches(
        unique_indices[1:][order], 1536 if choose_device() == "cuda" else 64
    )
    vectors = [tokens.run_model(batch, model) for batch in batches]
    table = torch.cat([torch.zeros_like(vectors[0][:1]), *vectors])
    table_indices = np.append(0, np.argsort(order) + 1)[inverse_indices[:-1]].reshape(indices.shape)
    return torch.nn.functional.embedding(torch.from_numpy(table_indices).to(table.device), table)


def compute_contrastive_loss(
    left: torch.Tensor, right: torch.Tensor, right_indices: np.ndarray
) -> torch.Tensor:
    """Return the in-batch contrastive loss of matching each row of `left` to that of `right`.

    `right_indices` holds the text indices of `right`. Duplicate texts do not count as negatives.
    """
    logits = (_INVERSE_TEMPERATURE * left @ right.T).masked_fill(
        build_duplicate_mask(right_indices, left.device), -1e4
    )
    return torch.nn.functional.cross_entropy(logits, torch.arange(len(left), device=left.device))


def build_duplicate_mask(indices: np.ndarray, device: torch.device) -> torch.Tensor:
    """Return a square mask on `device` that is true where two different `indices` are equal."""
    return torch.from_numpy((indices[:, None] == indices) & ~np.eye(len(indices), dtype=bool)).to(
        device
    )


def load_stock_encoder() -> Encoder:
    """Load the pretrained sentence encoder that is used to build training rows."""
    return Encoder.load(resolve_model(STOCK_ENCODER, "encoder"))
