"""The training recipe for ESIM and InferSent."""

from pathlib import Path

import torch
from transformers import PreTrainedTokenizerFast

from incharacter.core.text import split_words
from incharacter.nli.recurrent import WEIGHTS_FILE, create_network
from incharacter.nli.word_vectors import discard_glove, store_glove
from incharacter.training.adapters import Job, finalize_model_directory, save_weights
from incharacter.training.classifier import Targets, fit_classifier
from incharacter.training.corpus import Corpus
from incharacter.training.nli import (
    build_allowed_class_mask,
    build_plain_pairs,
    resolve_gate_reference,
)
from incharacter.training.tokens import MAX_TOKENS, TokenizedTexts
from incharacter.zoo.registry import ModelSpec, require_no_model
from incharacter.zoo.settings import ModelKind, NliSettings


def train_recurrent(
    corpus: Corpus,
    job: Job,
    architecture: str,
    hidden: int,
    glove: Path | None,
    kind: ModelKind = "nli",
    gate: str | None = None,
) -> None:
    """Train a recurrent NLI model on the pairs of `corpus`, with the options of `job`.

    Args:
        corpus: The training data.
        job: The training options.
        architecture: "esim" or "infersent".
        hidden: The LSTM width.
        glove: A file of GloVe vectors. None for the word embeddings of `job.base`.
        kind: The model kind to record in the spec.
        gate: The gate to record in the settings.
    """
    require_no_model(job.output_directory)
    pairs = job.sample_rows(build_plain_pairs(corpus))
    spec = (
        ModelSpec(architecture, kind, "glove", NliSettings(), "own", job.output_directory)
        if glove
        else job.resolve_pinned_base(kind)
    )
    if glove:
        store_glove(
            glove,
            {
                word
                for premise, hypothesis, _ in pairs
                for word in split_words(f"{premise} {hypothesis}")
            },
            job.output_directory,
        )
    else:
        discard_glove(job.output_directory)  # an earlier run's vectors would override the base's
    spec = spec.replace_settings(
        architecture=architecture, hidden=hidden, gate=resolve_gate_reference(gate)
    )
    torch.manual_seed(job.schedule.seed)
    network, tokenizer = create_network(spec)
    texts = [pair[:2] for pair in pairs]
    tokens = TokenizedTexts.from_texts(
        PreTrainedTokenizerFast(tokenizer_object=tokenizer), texts, MAX_TOKENS
    )
    targets = Targets(build_allowed_class_mask([label for _, _, label in pairs]))
    fit_classifier(network, tokens, targets, job.schedule, job.output_directory)
    save_weights(network.state_dict(), job.output_directory / WEIGHTS_FILE)
    finalize_model_directory(spec, job.output_directory)
