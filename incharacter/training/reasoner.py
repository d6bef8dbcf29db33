"""The training recipe for the reasoner."""

import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from incharacter.agents.reasoner import CONTEXT_TOKENS, build_question_pairs, build_score_weights
from incharacter.core.dialogue import MultipleChoiceQuestion
from incharacter.core.errors import InputError
from incharacter.inference.checkpoints import get_label_names
from incharacter.nli.evasions import EVASIONS
from incharacter.nli.labels import LABELS
from incharacter.nli.transcript import TranscriptTruncator
from incharacter.tasks.mutual import MutualExample, find_repeated_options
from incharacter.training import holdout
from incharacter.training.adapters import Job, save_adapted_model
from incharacter.training.choices import ChoiceDataset, fit_choices
from incharacter.training.tokens import TokenizedTexts

_OPTION_TOKENS = 96
_PARAPHRASE_PROBABILITY = 0.5


def train_reasoner(
    examples: Sequence[MutualExample], job: Job, multi_choice: bool, plus: bool
) -> None:
    """Train a reasoner on `examples` with the options of `job`.

    With `multi_choice`, a question's options share one softmax. With `plus`, `examples` contain
    safe replies, and the model learns to score them instead of using a fixed score.
    """
    spec, model, tokenizer = job.prepare_model("reasoner", LABELS)
    examples = job.sample_rows([example for example in examples if example.answer is not None])
    # Questions from one dialogue share its first turn, so they fall in the same split.
    held_out = np.array([holdout.is_held_out(example.get_dialogue_key(1)) for example in examples])
    if held_out.all() or not held_out.any():
        if len(examples) < 2:
            raise InputError("the reasoner needs at least two questions: one is held out")
        held_out = np.arange(len(examples)) == 0
    questions = [example.to_question() for example in examples]
    if plus:
        questions = paraphrase_safe_replies(questions, random.Random(job.schedule.seed))
    pairs = build_question_pairs(
        questions, TranscriptTruncator(tokenizer.backend_tokenizer, CONTEXT_TOKENS)
    )
    dataset = ChoiceDataset(
        TokenizedTexts.from_texts(tokenizer, pairs, CONTEXT_TOKENS + _OPTION_TOKENS),
        np.array([example.answer for example in examples]),
        held_out,
        build_score_weights(get_label_names(model), spec.name),
    )
    scores = fit_choices(model, dataset, multi_choice, job.schedule, job.output_directory)
    safe_reply_score = None if plus else fit_safe_score(scores, dataset.answers[held_out])
    save_adapted_model(
        model, spec.replace_settings(safe_score=safe_reply_score), job.output_directory
    )


def paraphrase_safe_replies(
    questions: Sequence[MultipleChoiceQuestion], rng: random.Random
) -> list[MultipleChoiceQuestion]:
    """Return `questions` with some safe replies replaced by paraphrases that `rng` samples.

    MuTual plus has only nine safe replies, and a model would memorise their wording.
    """
    safe_replies = find_repeated_options(questions)

    def paraphrase_option(option: str) -> str:
        return (
            rng.choice(EVASIONS)
            if option in safe_replies and rng.random() < _PARAPHRASE_PROBABILITY
            else option
        )

    return [
        replace(question, options=[paraphrase_option(option) for option in question.options])
        for question in questions
    ]


def fit_safe_score(scores: np.ndarray, answers: np.ndarray) -> float:
    """Return the safe-reply score that maximises accuracy if it replaces any one option.

    `scores` is [questions, options], and `answers` holds the indices of the correct options.
    """
    is_correct = np.eye(scores.shape[1], dtype=bool)[answers]
    correct_scores, incorrect_scores = (
        scores[is_correct],
        scores[~is_correct].reshape(len(scores), -1),
    )
    # Count the replacements of an incorrect option after which the correct one is the best.
    win_counts = sum(
        correct_scores > np.delete(incorrect_scores, replaced_index, 1).max(1)
        for replaced_index in range(incorrect_scores.shape[1])
    )
    thresholds = np.linspace(scores.min(), scores.max(), 200)[:, None]
    # Sigmoid comparisons keep the estimate stable with only a few hundred questions.
    expected_hits = expit(thresholds - incorrect_scores.max(1)) + win_counts * expit(
        correct_scores - thresholds
    )
    return float(thresholds[expected_hits.sum(1).argmax(), 0])
