"""Fit a model that scores options, and keep the checkpoint that does best on held-out questions."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from incharacter.io.output import write_atomically
from incharacter.training.loop import CHECKPOINT_FILE, Schedule, fit_module
from incharacter.training.tokens import (
    TokenizedTexts,
    build_length_sorted_batches,
    split_into_batches,
)

logger = logging.getLogger(__name__)

_BEST_WEIGHTS_FILE = "best.safetensors"
# Multi-choice training adds the individual loss, so that a score also has an absolute meaning.
_INDIVIDUAL_LOSS_WEIGHT = 0.5


@dataclass(frozen=True)
class ChoiceDataset:
    """Tokenised multiple-choice questions, with their answers and the held-out mask."""

    tokens: TokenizedTexts
    """The options of all questions, concatenated in question order."""
    answers: np.ndarray
    held_out: np.ndarray
    """For each question, whether it is reserved for checkpoint selection."""
    weights: np.ndarray
    """The coefficients that reduce the model's logits to one score."""

    def score_questions(self, question_indices: np.ndarray, model: Any) -> torch.Tensor:
        """Return `model`'s scores for `question_indices`, as [questions, options]."""
        rows = np.arange(len(self.tokens)).reshape(len(self.answers), -1)[question_indices]
        logits = self.tokens.run_model(rows.ravel(), model)
        return (logits @ torch.from_numpy(self.weights).to(logits.device)).view(rows.shape)

    @torch.no_grad()
    def score_held_out_questions(self, model: Any) -> np.ndarray:
        """Return `model`'s scores for the held-out questions, as [questions, options]."""
        # One question per batch: its options have similar lengths, which minimises padding.
        chunks = split_into_batches(np.flatnonzero(self.held_out), 1)
        return np.asarray(
            torch.cat([self.score_questions(chunk, model) for chunk in chunks]).cpu().numpy()
        )


def fit_choices(
    model: Any,
    dataset: ChoiceDataset,
    multi_choice: bool,
    schedule: Schedule,
    output_directory: Path,
) -> np.ndarray:
    """Train `model` on `dataset` under `schedule`, and return its best held-out scores.

    With `multi_choice`, a question's options share one softmax; otherwise each has a binary loss.
    Checkpoints go to `output_directory`, and `model` ends with the weights of the best epoch.
    """
    answers = torch.from_numpy(dataset.answers).to(model.device)
    training_indices = np.flatnonzero(~dataset.held_out)
    lengths = dataset.tokens.lengths.reshape(len(answers), -1).max(1)[training_indices]
    steps_per_epoch = -(-len(training_indices) // schedule.batch_size)

    def compute_loss(question_indices: np.ndarray) -> torch.Tensor:
        scores = dataset.score_questions(question_indices, model)
        targets = torch.eye(scores.shape[1], device=scores.device)[answers[question_indices]]
        individual_loss = binary_cross_entropy_with_logits(scores, targets)
        return (
            cross_entropy(scores, answers[question_indices])
            + _INDIVIDUAL_LOSS_WEIGHT * individual_loss
            if multi_choice
            else individual_loss
        )

    def build_batches(rng: np.random.Generator) -> list[np.ndarray]:
        return [
            training_indices[rows]
            for rows in build_length_sorted_batches(lengths, schedule.batch_size, rng)
        ]

    def evaluate_at_epoch_end(step: int) -> None:
        if step and step % steps_per_epoch == 0:
            _save_if_best(model, dataset, output_directory / _BEST_WEIGHTS_FILE)

    if not (output_directory / CHECKPOINT_FILE).exists():
        (output_directory / _BEST_WEIGHTS_FILE).unlink(
            missing_ok=True
        )  # stale, from an earlier run
    training_data = [dataset.tokens.ids, dataset.answers, np.array(multi_choice)]
    fit_module(
        model,
        compute_loss,
        build_batches,
        schedule,
        output_directory,
        training_data,
        evaluate_at_epoch_end,
    )
    _save_if_best(model, dataset, output_directory / _BEST_WEIGHTS_FILE)
    best = load_file(output_directory / _BEST_WEIGHTS_FILE)
    model.load_state_dict(best, strict=False)
    scores = np.array(best["scores"].numpy())
    (output_directory / _BEST_WEIGHTS_FILE).unlink()
    return scores


def _save_if_best(model: Any, dataset: ChoiceDataset, path: Path) -> None:
    scores = dataset.score_held_out_questions(model)
    is_correct = scores.argmax(1) == dataset.answers[dataset.held_out]
    logger.info("R@1 on %s held-out questions: %.3f", f"{len(is_correct):,}", is_correct.mean())
    if not path.exists() or is_correct.mean() >= load_file(path)["accuracy"].item():
        trainable = {
            name: parameter.detach()
            for name, parameter in model.named_parameters()
            if parameter.requires_grad
        }
        metrics = {"accuracy": torch.tensor(is_correct.mean()), "scores": torch.from_numpy(scores)}
        with write_atomically(path) as temporary_path:
            save_file(trainable | metrics, temporary_path)
