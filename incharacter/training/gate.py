"""The training recipe for the gate."""

import random
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from incharacter.training import holdout
from incharacter.training.adapters import Job, save_adapted_model
from incharacter.training.checker_examples import (
    INPUT_FORMAT,
    PACKAGED_REPEAT_COUNT,
    CheckerExample,
    read_packaged_pairs,
)
from incharacter.training.corpus import Corpus
from incharacter.training.embedding import compute_contrastive_loss, embed_texts
from incharacter.training.loop import Schedule, fit_module
from incharacter.training.tokens import MAX_TOKENS, TokenizedTexts, split_into_batches
from incharacter.zoo.settings import GateSettings

# Chosen on validation data: see the model card of `passage-gate`.
_GATE_SETTINGS = GateSettings(floor=0.2, most=5, most_from_history=3)


def train_gate(corpus: Corpus, job: Job) -> None:
    """Train the gate on the contradictions of `corpus`, with the options of `job`."""
    spec, model, tokenizer = job.prepare_model("gate")
    pairs = [
        *holdout.split_holdout(corpus.pairs)[0],
        *[pair for pair, _ in read_packaged_pairs()] * PACKAGED_REPEAT_COUNT,
    ]
    rng = random.Random(job.schedule.seed)
    contradictions = job.sample_rows(
        [
            tuple(map(INPUT_FORMAT.render_for_gate, CheckerExample.from_pair(pair, rng)[:2]))
            for pair in pairs
            if pair.label == "contradiction" and not pair.update
        ]
    )
    text_indices: dict[str, int] = {}
    rows = np.array(
        [
            [text_indices.setdefault(text, len(text_indices)) for text in pair]
            for pair in contradictions
        ]
    )
    _fit_gate(
        model,
        TokenizedTexts.from_texts(tokenizer, list(text_indices), MAX_TOKENS),
        rows,
        job.schedule,
        job.output_directory,
    )
    save_adapted_model(model, replace(spec, settings=_GATE_SETTINGS), job.output_directory)


def _fit_gate(
    model: Any,
    tokens: TokenizedTexts,
    contradictions: np.ndarray,
    schedule: Schedule,
    output_directory: Path,
) -> None:
    """Train `model` to embed each pair of text indices in `contradictions` close together."""

    def compute_loss(rows: np.ndarray) -> torch.Tensor:
        pairs = contradictions[rows]
        premises, hypotheses = embed_texts(model, tokens, pairs).unbind(1)
        forward_loss = compute_contrastive_loss(premises, hypotheses, pairs[:, 1])
        return forward_loss + compute_contrastive_loss(hypotheses, premises, pairs[:, 0])

    def build_batches(rng: np.random.Generator) -> list[np.ndarray]:
        return split_into_batches(rng.permutation(len(contradictions)), schedule.batch_size)

    fit_module(
        model, compute_loss, build_batches, schedule, output_directory, [tokens.ids, contradictions]
    )
