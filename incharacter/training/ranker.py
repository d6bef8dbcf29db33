"""The training recipe for the ranker."""

import random
from dataclasses import replace

from safetensors.torch import load_file

from incharacter.agents.memory_network import WEIGHTS_FILE
from incharacter.retrieval.bank import load_default_exchanges
from incharacter.training import holdout
from incharacter.training.adapters import Job, save_adapted_model, save_weights
from incharacter.training.corpus import Corpus
from incharacter.training.embedding import load_stock_encoder
from incharacter.training.memory import TrainableMemoryNetwork, fit_memory
from incharacter.training.ranker_rows import (
    build_chat_rows,
    build_dialogue_rows,
    build_fact_reply_rows,
    index_rows,
    read_answers,
)
from incharacter.training.tokens import MAX_TOKENS, TokenizedTexts
from incharacter.zoo.registry import resolve_model
from incharacter.zoo.settings import RankerSettings

# Chosen on validation data: see the model card of `ranker`.
_RANKER_SETTINGS = RankerSettings(least_score=-2.3)


def train_ranker(corpus: Corpus, job: Job) -> None:
    """Train the ranker on `corpus` and the packaged bank, with the options of `job`."""
    spec, encoder, tokenizer = job.prepare_model("ranker")
    rng, bank = random.Random(job.schedule.seed), load_default_exchanges()
    groups = [
        *build_dialogue_rows(holdout.split_holdout(corpus.dialogues)[0], rng),
        *build_fact_reply_rows(corpus.unlabelled, rng),
        *build_chat_rows(bank, read_answers(), load_stock_encoder(), rng),
    ]
    texts, rows = index_rows(job.sample_rows(groups), bank)
    model = TrainableMemoryNetwork(
        encoder, TokenizedTexts.from_texts(tokenizer, texts, MAX_TOKENS), rows
    )
    if base_directory := resolve_model(job.base, "ranker").adapter_directory:
        model.weights.load_state_dict(load_file(base_directory / WEIGHTS_FILE))
    fit_memory(model, job.schedule, job.output_directory)
    save_weights(dict(model.weights), job.output_directory / WEIGHTS_FILE)
    save_adapted_model(encoder, replace(spec, settings=_RANKER_SETTINGS), job.output_directory)
