"""Fit the memory network, together with its encoder."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from incharacter.agents.memory_network import (
    FEATURE_COUNT,
    KEY_COUNT,
    PROJECTIONS,
    Memory,
    score_candidates,
)
from incharacter.training.embedding import (
    build_duplicate_mask,
    compute_contrastive_loss,
    embed_texts,
)
from incharacter.training.loop import Schedule, fit_module
from incharacter.training.tokens import TokenizedTexts, split_into_batches

_PROJECTION_RANK, _HIDDEN_SIZE = 32, 32
_BANK_REFRESH_STEPS = 100
_SAME_FACT_SIMILARITY = 0.45  # a fact this similar to the gold reply may also be correct


class TrainingRowType(IntEnum):
    """The source of a training row, which determines its negatives."""

    DIALOGUE = 0  # the next turn of a real dialogue
    FACT_REPLY = 1  # a reply that uses a fact, with no message
    BANK = 2  # the bank's reply outranks the persona's facts
    ANSWER = 3  # the fact that answers a question outranks the bank's replies


@dataclass(frozen=True)
class RankerRows:
    """The training rows as arrays of text indices, with -1 in an empty slot."""

    row_type: np.ndarray
    group: np.ndarray
    """Rows of one group share most of their texts, so they are cheap to train on together."""
    context: np.ndarray
    message: np.ndarray
    gold: np.ndarray
    persona: np.ndarray
    bot: np.ndarray
    partner: np.ndarray
    excluded_exchange: np.ndarray
    """The index of the bank exchange that this row may not retrieve, or -1."""
    bank: np.ndarray
    """[exchanges, 2]: the message and the reply."""


class TrainableMemoryNetwork(nn.Module):
    """The memory network's weights and its `encoder`, with the `tokens` and `rows` to train on."""

    def __init__(self, encoder: Any, tokens: TokenizedTexts, rows: RankerRows) -> None:
        super().__init__()
        self.encoder, self.tokens, self.rows = encoder, tokens, rows
        self.weights = nn.ParameterDict(create_initial_weights(encoder.config.hidden_size)).to(
            encoder.device
        )
        # A parameter, so that checkpoints include it and resuming is deterministic.
        bank = torch.zeros(*rows.bank.shape, encoder.config.hidden_size, device=encoder.device)
        self.bank = nn.Parameter(bank)

    @torch.no_grad()
    def refresh_bank(self) -> None:
        """Embed the bank's exchanges again with the current encoder weights."""
        was_training = self.encoder.training
        self.bank.copy_(embed_texts(self.encoder.eval(), self.tokens, self.rows.bank))
        self.encoder.train(was_training)

    def build_memory(self, batch: np.ndarray) -> tuple[Memory, Tensor]:
        """Return the memory and the gold reply vectors for the row indices in `batch`."""
        rows = self.rows
        parts = [rows.context, rows.message, rows.persona, rows.bot, rows.partner, rows.gold]
        slots = [part[batch].reshape(len(batch), -1) for part in parts]
        vectors = embed_texts(self.encoder, self.tokens, np.hstack(slots))
        context, message, persona, bot, partner, gold = vectors.split(
            [slot.shape[1] for slot in slots], 1
        )
        bank = self.bank.detach()
        excluded_exchange = torch.from_numpy(rows.excluded_exchange[batch, None]).to(bank.device)
        similarities = message.detach()[:, 0] @ bank[:, 0].T
        similarities = similarities.masked_fill(
            torch.arange(len(bank), device=bank.device) == excluded_exchange, -1
        )
        keys, values = bank[similarities.topk(min(KEY_COUNT, len(bank))).indices].unbind(2)
        return Memory(context, message, persona, bot, partner, keys, values), gold[:, 0]

    def compute_loss(self, batch: np.ndarray) -> Tensor:
        """Return the ranking loss for the row indices in `batch`."""
        memory, gold = self.build_memory(batch)
        gold_indices = self.rows.gold[batch]
        row_type = torch.from_numpy(self.rows.row_type[batch, None]).to(gold.device)
        # Negatives: the other rows' replies, and the texts that a chat offers as candidates.
        distractors = torch.cat([memory.persona, memory.bot, memory.message], 1)
        gold_similarities = (distractors.detach() @ gold.detach()[..., None])[..., 0]
        max_similarity = torch.where(
            row_type <= TrainingRowType.FACT_REPLY, _SAME_FACT_SIMILARITY, 0.9
        )
        same_group = build_duplicate_mask(self.rows.group[batch], gold.device)
        excluded = [
            build_duplicate_mask(gold_indices, gold.device)
            | (same_group & (row_type <= TrainingRowType.FACT_REPLY)),
            (gold_similarities > max_similarity) | (distractors.abs().sum(-1) == 0),
            (row_type != TrainingRowType.ANSWER).expand(-1, memory.values.shape[1]),
        ]
        # The shared replies are scored separately: a copy per row needs quadratic memory.
        candidates = gold, torch.cat([distractors, memory.values], 1)
        score_parts = [
            score_candidates(torch, dict(self.weights), memory, part) for part in candidates
        ]
        scores = torch.cat(score_parts, 1).masked_fill(torch.cat(excluded, 1), -1e4)
        gold_scores = scores.diagonal()
        negative_scores = scores.diagonal_scatter(torch.full_like(gold_scores, -1e4)).logsumexp(-1)
        softplus = nn.functional.softplus
        # The second term centres scores on zero, so that a low score means no candidate fits.
        loss = (
            softplus(negative_scores - gold_scores)
            + 0.2 * (softplus(-gold_scores) + softplus(negative_scores))
        ).mean()
        if self.rows.row_type[batch[0]] != TrainingRowType.FACT_REPLY:
            loss = loss + 0.2 * compute_contrastive_loss(memory.message[:, 0], gold, gold_indices)
        return loss


def fit_memory(model: TrainableMemoryNetwork, schedule: Schedule, output_directory: Path) -> None:
    """Train `model` under `schedule`, with checkpoints in `output_directory`."""
    rows = model.rows
    # Each batch has one writing style, or style alone would identify the gold replies.
    styles = np.minimum(rows.row_type, TrainingRowType.BANK)

    def build_batches(rng: np.random.Generator) -> list[np.ndarray]:
        order = np.argsort(rng.permutation(rows.group.max() + 1)[rows.group], kind="stable")
        style_orders = (order[styles[order] == style] for style in np.unique(styles))
        chunks = [
            chunk
            for style_order in style_orders
            for chunk in split_into_batches(style_order, schedule.batch_size)
        ]
        return [chunks[index] for index in rng.permutation(len(chunks))]

    def refresh_bank_if_due(step: int) -> None:
        # The encoder's weights change fastest in the first steps.
        if step % _BANK_REFRESH_STEPS == 0 or step in (15, 40):
            model.refresh_bank()

    fit_module(
        model,
        model.compute_loss,
        build_batches,
        schedule,
        output_directory,
        [model.tokens.ids, rows.persona],
        refresh_bank_if_due,
    )


def create_initial_weights(width: int) -> dict[str, Tensor]:
    """Return the initial weights of a memory network over embeddings of size `width`."""
    weights = {
        "hidden": torch.randn(FEATURE_COUNT, _HIDDEN_SIZE) * 0.4,
        "hidden_bias": torch.randn(_HIDDEN_SIZE),
        "output": torch.zeros(_HIDDEN_SIZE),
        "linear": torch.tensor([0.8, 0, 0, 0, 0.3, 0, 0.1, 0.1, 0, 0.1, 0, 0]),
        "bias": torch.tensor([-12.0]),
    }
    for name in PROJECTIONS:
        is_hop = name.endswith("_hop")
        weights[f"{name}_down"] = torch.randn(width, _PROJECTION_RANK) * width**-0.5
        weights[f"{name}_up"] = torch.zeros(_PROJECTION_RANK, width)
        weights[f"{name}_gain"] = torch.tensor([0.3 if is_hop else 1.0])
        if is_hop:
            weights[f"{name}_sink"] = torch.tensor([0.6 if name == "value_hop" else 0.3])
    return weights
