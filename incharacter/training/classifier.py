"""Fit a pair classifier to labels, to a teacher's probabilities, or to both."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from incharacter.core.progress import track_progress
from incharacter.training.loop import Schedule, fit_module
from incharacter.training.tokens import (
    TokenizedTexts,
    build_length_sorted_batches,
    split_into_batches,
)


@dataclass(frozen=True)
class Targets:
    """Training targets. Both arrays are [pairs, classes], in the model's output order."""

    allowed: np.ndarray
    """The mask of classes that a label allows: one, two for "consistent", or all for None."""
    teacher_probabilities: np.ndarray | None = None


def fit_classifier(
    model: Any, tokens: TokenizedTexts, targets: Targets, schedule: Schedule, output_directory: Path
) -> None:
    """Train `model` on `tokens` and `targets` under `schedule`.

    Checkpoints go to `output_directory`.
    """
    allowed = torch.from_numpy(targets.allowed).to(model.device)
    teacher_probabilities = (
        None
        if targets.teacher_probabilities is None
        else torch.from_numpy(targets.teacher_probabilities).to(model.device)
    )

    def compute_loss(rows: np.ndarray) -> torch.Tensor:
        log_probabilities = tokens.run_model(rows, model).log_softmax(-1)
        row_losses = -log_probabilities.masked_fill(~allowed[rows], -1e4).logsumexp(-1)
        if teacher_probabilities is not None:
            row_losses = 0.5 * row_losses - (teacher_probabilities[rows] * log_probabilities).sum(
                -1
            )
        return torch.mean(row_losses)

    def build_batches(rng: np.random.Generator) -> list[np.ndarray]:
        return build_length_sorted_batches(tokens.lengths, schedule.batch_size, rng)

    teacher_labels = (
        [] if targets.teacher_probabilities is None else [targets.teacher_probabilities.argmax(1)]
    )
    fit_module(
        model,
        compute_loss,
        build_batches,
        schedule,
        output_directory,
        [tokens.ids, targets.allowed, *teacher_labels],
    )


@torch.inference_mode()
def predict_logits(model: Any, tokens: TokenizedTexts, batch_size: int) -> np.ndarray:
    """Return `model`'s logits for `tokens`, as [pairs, classes], in batches of `batch_size`."""
    order = np.argsort(tokens.lengths)
    chunks = track_progress(split_into_batches(order, batch_size), "Labelling")
    logits = torch.cat([tokens.run_model(rows, model) for rows in chunks])
    return np.asarray(logits.cpu().numpy()[np.argsort(order)])
