"""The training recipe for transformer NLI models."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from incharacter.core.errors import InputError
from incharacter.core.text import normalize_text
from incharacter.inference.checkpoints import get_label_names, get_max_tokens, load_checkpoint
from incharacter.inference.runtime import choose_device
from incharacter.nli.gate import resolve_gate
from incharacter.nli.labels import CONTRADICTION, LABELS, get_label_columns
from incharacter.nli.transformer import softmax
from incharacter.tasks.pairs import CONSISTENT
from incharacter.training import holdout
from incharacter.training.adapters import Job, freeze_layers, save_adapted_model
from incharacter.training.checker_examples import RenderedPair
from incharacter.training.checker_pairs import PairBuilder
from incharacter.training.classifier import Targets, fit_classifier, predict_logits
from incharacter.training.corpus import Corpus
from incharacter.training.embedding import load_stock_encoder
from incharacter.training.tokens import TokenizedTexts
from incharacter.zoo.registry import ENTRIES_DIRECTORY, resolve_model
from incharacter.zoo.settings import ModelKind

_MAX_PAIR_TOKENS = 224


def train_nli(
    corpus: Corpus,
    job: Job,
    teacher: str | None = None,
    gate: str | None = None,
    kind: ModelKind = "nli",
) -> None:
    """Train a transformer of `kind` on `corpus`, with the options of `job`.

    If `corpus` has dialogues, the result is a checker for chat; otherwise it trains on the pairs
    only. `teacher` names an NLI model to distil, and `gate` the gate to record in the settings.
    """
    spec, model, tokenizer = job.prepare_model(kind, LABELS)
    freeze_layers(model, job.frozen_layer_count)
    gate = resolve_gate_reference(gate)
    if corpus.dialogues:
        pairs = job.sample_rows(build_checker_pairs(corpus, job, has_teacher=teacher is not None))
    else:
        pairs = job.sample_rows(build_plain_pairs(corpus))
    tokens = _tokenize_pairs(model, tokenizer, pairs)
    column_order = np.argsort(get_label_columns(get_label_names(model), spec.name))
    allowed = build_allowed_class_mask([label for _, _, label in pairs])[:, column_order]
    teacher_probabilities = (
        _predict_teacher_probabilities(teacher, pairs)[:, column_order] if teacher else None
    )
    fit_classifier(
        model, tokens, Targets(allowed, teacher_probabilities), job.schedule, job.output_directory
    )
    spec = spec.replace_settings(gate=gate)
    if corpus.dialogues:
        spec = spec.replace_settings(input_format=2, languages=["en"])
    save_adapted_model(model, spec, job.output_directory)


def resolve_gate_reference(gate: str | None) -> str | None:
    """Return a zoo name or absolute path for `gate` that resolves from any working directory."""
    directory = resolve_gate(gate).directory if gate else None
    return str(directory.resolve()) if directory and directory.parent != ENTRIES_DIRECTORY else gate


def build_checker_pairs(corpus: Corpus, job: Job, has_teacher: bool) -> list[RenderedPair]:
    """Return the labelled pairs for `corpus`, and then the unlabelled ones if `has_teacher`.

    `job` supplies the seed and the row limit.
    """
    encoder = load_stock_encoder()
    builder = PairBuilder(holdout.split_holdout(corpus.dialogues)[0], encoder, job.schedule.seed)
    pairs = builder.build_labelled(holdout.split_holdout(corpus.pairs)[0], job.limit)
    return pairs + builder.build_unlabelled(corpus.unlabelled) if has_teacher else pairs


def build_plain_pairs(corpus: Corpus) -> list[RenderedPair]:
    """Return the normalised pairs of `corpus`, without message context."""
    labelled = [
        (normalize_text(pair.premise), normalize_text(pair.hypothesis), pair.label)
        for pair in corpus.pairs
    ]
    return labelled + [
        (normalize_text(pair.premise), normalize_text(pair.hypothesis), None)
        for pair in corpus.unlabelled
    ]


def build_allowed_class_mask(labels: Sequence[str | None]) -> np.ndarray:
    """Return the classes that each of `labels` allows, as [pairs, classes] in LABELS order."""
    classes_by_label = {None: LABELS, CONSISTENT: LABELS[:CONTRADICTION]}
    return np.array(
        [[name in classes_by_label.get(label, [label]) for name in LABELS] for label in labels]
    )


def _predict_teacher_probabilities(name: str, pairs: Sequence[RenderedPair]) -> np.ndarray:
    spec = resolve_model(name, "nli")
    if spec.settings.architecture:
        raise InputError(f"a teacher must be a transformer, and {name} is not. Choose another.")
    model, tokenizer = load_checkpoint(spec)
    columns = get_label_columns(get_label_names(model), name)
    tokens = _tokenize_pairs(model, tokenizer, pairs)
    logits = predict_logits(model.to(choose_device()), tokens, batch_size=256)
    return softmax(logits[:, columns]).astype(np.float32)


def _tokenize_pairs(model: Any, tokenizer: Any, pairs: Sequence[RenderedPair]) -> TokenizedTexts:
    max_tokens = min(_MAX_PAIR_TOKENS, get_max_tokens(model, tokenizer))
    return TokenizedTexts.from_texts(tokenizer, [pair[:2] for pair in pairs], max_tokens)
