"""The reasoner: select the reply that follows logically from the dialogue (Cui et al. 2020)."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from incharacter.agents.rerank import rank_by_score
from incharacter.core import limits
from incharacter.core.dialogue import Candidate, MultipleChoiceQuestion, Persona, Turn
from incharacter.core.messages import HistoryLike, parse_history
from incharacter.core.validation import require_list, require_text
from incharacter.inference.runner import ModelRunner
from incharacter.nli.evasions import EvasionDetector
from incharacter.nli.labels import CONTRADICTION, ENTAILMENT, get_label_columns
from incharacter.nli.transcript import TranscriptTruncator, format_reply
from incharacter.zoo.hub import read_label_names
from incharacter.zoo.registry import DEFAULT_REASONER, ModelSpec, resolve_model
from incharacter.zoo.settings import ReasonerSettings

CONTEXT_TOKENS = 256


def build_question_pairs(
    questions: Sequence[MultipleChoiceQuestion], truncator: TranscriptTruncator
) -> list[tuple[str, str]]:
    """Return a (context, option) pair per option of `questions`, shortened by `truncator`."""
    return [
        (context, format_reply(option))
        for question in questions
        for context in [truncator(question.history)]
        for option in question.options
    ]


def build_score_weights(labels: Sequence[str], model_name: str) -> np.ndarray:
    """Return coefficients over `labels` that give the entailment minus the contradiction logit.

    `model_name` is used in the error if `labels` are not NLI labels.
    """
    columns = get_label_columns(labels, model_name)
    weights = np.zeros(len(columns), np.float32)
    weights[[columns[ENTAILMENT], columns[CONTRADICTION]]] = 1, -1
    return weights


class Reasoner:
    """A cross-encoder that scores how logically each option follows from a dialogue."""

    def __init__(
        self, spec: ModelSpec[ReasonerSettings], runner: ModelRunner, evasions: EvasionDetector
    ) -> None:
        self.spec, self.evasions, self._runner = spec, evasions, runner
        self._weights = build_score_weights(runner.backend.labels, spec.name)
        self._truncator = TranscriptTruncator(runner.backend.tokenizer, CONTEXT_TOKENS)

    @classmethod
    def load(cls, name: str | Path = DEFAULT_REASONER) -> Reasoner:
        """Load the reasoner `name`, which may also be an NLI checkpoint with no fine-tuning."""
        spec = resolve_model(name, "reasoner")
        if spec.directory is None:
            get_label_columns(read_label_names(spec), spec.name)  # fail before the slow export
        return cls(spec, ModelRunner.load(spec), EvasionDetector.load())

    def choose(self, history: HistoryLike, options: Sequence[str]) -> list[Candidate]:
        """Return `options` as candidates, best first, as replies to `history`."""
        texts = [
            require_text(option, "an option")
            for option in require_list(options, "options", limits.CANDIDATES)
        ]
        return rank_by_score(texts, self.score(Persona(), parse_history(history), texts).tolist())

    def score_many(self, questions: Sequence[MultipleChoiceQuestion]) -> list[np.ndarray]:
        """Return, for each of `questions`, the log-odds that each option is correct.

        A model that was not trained on safe replies gives them the fixed `safe_score`, so a safe
        reply wins only if no other option is correct.
        """
        options = [option for question in questions for option in question.options]
        scores = np.zeros(len(options))
        if options:
            windows, starts = self._runner.tokenize_windows(
                build_question_pairs(questions, self._truncator)
            )
            # An option that is too long for the model gets the minimum score of its windows.
            scores = np.minimum.reduceat(self._runner.run(windows) @ self._weights, starts)
        if options and (safe_score := self.spec.settings.safe_score) is not None:
            scores[self.evasions.detect(options)] = safe_score
        ends = np.cumsum([len(question.options) for question in questions], dtype=int)
        return np.split(scores, ends)[:-1]

    def score(
        self, persona: Persona, history: Sequence[Turn], candidates: Sequence[str]
    ) -> np.ndarray:
        """Implement `Ranker`: score `candidates` given `history`. `persona` is ignored."""
        return self.score_many([MultipleChoiceQuestion(history, candidates)])[0]
