"""The MuTual benchmark: recall of the correct option, and of the safe option in MuTual plus."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from incharacter.agents.rerank import rank_by_score
from incharacter.core.dialogue import MultipleChoiceQuestion
from incharacter.core.progress import track_progress
from incharacter.core.text import normalize_text, split_words
from incharacter.evaluation.report import build_benchmark_report
from incharacter.evaluation.sample import Sample
from incharacter.reporting.provenance import describe_component
from incharacter.reporting.report import Cell, Chart, Estimate, Plot, Report, Table
from incharacter.reporting.uncertainty import INTERVAL_NOTE, PAIRED_TEST_NOTE, compare, estimate
from incharacter.tasks.mutual import LETTERS, MutualExample, find_repeated_options

_BATCH_SIZE = 16
_TURN_GROUPS = {"1": 1, "2": 2, "3": 3, "4-5": 5, "6-9": 9, "10+": np.inf}


class Chooser(Protocol):
    """A model that scores the options of multiple-choice questions."""

    def score_many(self, questions: Sequence[MultipleChoiceQuestion]) -> list[np.ndarray]: ...


class TfidfChooser:
    """The paper's baseline: an option's TF-IDF cosine to the dialogue, fitted on `corpus`."""

    def __init__(self, corpus: Sequence[MultipleChoiceQuestion]) -> None:
        self._vectorizer = TfidfVectorizer(analyzer=lambda text: split_words(normalize_text(text)))
        self._vectorizer.fit([text for question in corpus for text in self._get_texts(question)])

    def score_many(self, questions: Sequence[MultipleChoiceQuestion]) -> list[np.ndarray]:
        """Return the scores of the options of each of `questions`."""
        vectors = (self._vectorizer.transform(self._get_texts(question)) for question in questions)
        return [(rows[1:] @ rows[0].T).toarray()[:, 0] for rows in vectors]

    @staticmethod
    def _get_texts(question: MultipleChoiceQuestion) -> list[str]:
        return [" ".join(turn.text for turn in question.history), *question.options]


def rank_options(chooser: Chooser, questions: Sequence[MultipleChoiceQuestion]) -> np.ndarray:
    """Return the option indices of each of `questions`, as `chooser` ranks them."""
    orders = []
    for start in track_progress(range(0, len(questions), _BATCH_SIZE), "Reasoning"):
        batch = questions[start : start + _BATCH_SIZE]
        for question, scores in zip(batch, chooser.score_many(batch), strict=True):
            orders.append(
                [option.index for option in rank_by_score(question.options, scores.tolist())]
            )
    return np.array(orders)


def format_leaderboard_lines(chooser: Chooser, examples: Sequence[MutualExample]) -> Iterator[str]:
    """Yield a line for each of `examples`: its id, and `chooser`'s order of option letters."""
    orders = rank_options(chooser, [example.to_question() for example in examples])
    for example, order in zip(examples, orders, strict=True):
        yield "\t".join([example.id, *(LETTERS[option] for option in order)]) + "\n"


@dataclass(frozen=True)
class ReasonerRun:
    """One model's choices on one set."""

    model: str
    sample: Sample[MutualExample]
    orders: np.ndarray

    @property
    def key_cells(self) -> dict[str, Cell]:
        """The cells that identify this run in a table row."""
        return {"set": self.sample.sources[0], "model": self.model}

    @property
    def answer_ranks(self) -> np.ndarray:
        """The rank of each question's correct option, from 1."""
        answers = np.array([[example.answer] for example in self.sample.examples])
        return np.asarray((self.orders == answers).argmax(1) + 1)

    @property
    def dialogues(self) -> list[str]:
        """The dialogue key of each question. Several questions derive from one dialogue."""
        return [example.get_dialogue_key(1) for example in self.sample.examples]

    def estimate_mean(self, values: np.ndarray, rows: np.ndarray | None = None) -> Estimate | None:
        """Return the mean of `values` over the mask `rows`, or None if the mask is empty."""
        indices = np.arange(len(values)) if rows is None else np.flatnonzero(rows)
        groups = np.array(self.dialogues)[indices].tolist()
        return estimate(values[indices], groups, self.sample.seed) if len(indices) else None

    def compute_metrics(self) -> dict[str, Estimate | None]:
        """Return R@1, R@2 and MRR."""
        answer_ranks = self.answer_ranks
        metrics = {"r@1": answer_ranks == 1, "r@2": answer_ranks <= 2, "mrr": 1 / answer_ranks}
        return {name: self.estimate_mean(values) for name, values in metrics.items()}


def _run_chooser(
    model: str, chooser: Chooser, sample: Sample[MutualExample], removed_turn_count: int = 0
) -> ReasonerRun:
    """Run `chooser` without the first `removed_turn_count` turns. The last is never removed."""
    questions = [example.to_question() for example in sample.examples]
    truncated = [
        replace(q, history=q.history[removed_turn_count:] or q.history[-1:]) for q in questions
    ]
    return ReasonerRun(model, sample, rank_options(chooser, truncated))


def build_mutual_report(
    samples: Sequence[Sample[MutualExample]],
    choosers: Mapping[str, Chooser],
    removed_turn_counts: Sequence[int] = (),
) -> Report:
    """Score `choosers` on `samples` and return the report. The first chooser is the headline.

    For each of `removed_turn_counts`, it also runs on the first sample without that many initial
    turns.
    """
    headline = next(iter(choosers))
    runs = [_run_chooser(*chooser, sample) for sample in samples for chooser in choosers.items()]
    headline_runs = [run for run in runs if run.model == headline]
    metrics = [run.compute_metrics() for run in runs]
    figures: dict[str, Any] = {
        ("plus_" if _is_plus(run) else "") + name: cell.value
        for run, cells in zip(runs, metrics, strict=True)
        for name, cell in cells.items()
        if cell and run.model == headline
    }
    comparisons = [
        headline_run.key_cells
        | {"against": run.model}
        | compare(
            headline_run.answer_ranks == 1, run.answer_ranks == 1, run.dialogues, run.sample.seed
        )
        for headline_run in headline_runs
        for run in runs
        if run.sample is headline_run.sample and run is not headline_run
    ]
    ablated = {0: headline_runs[0]} | {
        n: _run_chooser(headline, choosers[headline], samples[0], n) for n in removed_turn_counts
    }
    ablation = [
        run.key_cells | {"turns removed": n} | run.compute_metrics() for n, run in ablated.items()
    ]
    by_turns, chart = _summarize_by_turn_count(runs)
    return build_benchmark_report(
        "MuTual",
        {"system": headline} | figures | samples[0].get_counts(),
        [
            Table(
                "recall", "Recall", [r.key_cells | m for r, m in zip(runs, metrics, strict=True)]
            ),
            Table("comparisons", "Paired comparisons of R@1", comparisons, PAIRED_TEST_NOTE),
            Table(
                "safe",
                "The safe choice",
                [_score_safe_choice(run) for run in runs if _is_plus(run)],
            ),
            by_turns,
            Table(
                "removed",
                "With the earliest turns removed",
                ablation if removed_turn_counts else [],
            ),
        ],
        [chart],
        samples=samples,
        models={name: describe_component(chooser) for name, chooser in choosers.items()},
        notes=[f"{INTERVAL_NOTE}, over dialogues."],
    )


def _is_plus(run: ReasonerRun) -> bool:
    return run.sample.sources[0].startswith("mutual_plus")


def _score_safe_choice(run: ReasonerRun) -> dict[str, Cell]:
    """Return precision and recall for safe options, identified by repetition, not by the model."""
    safe_options = find_repeated_options(
        [example.to_question() for example in run.sample.splits[0].examples]
    )
    examples = run.sample.examples
    is_safe = np.array([[o in safe_options for o in e.to_question().options] for e in examples])
    rows, correct = np.arange(len(examples)), run.answer_ranks == 1
    predicted_safe, expected_safe = (
        is_safe[rows, run.orders[:, 0]],
        is_safe[rows, np.array([e.answer for e in examples])],
    )
    return run.key_cells | {
        "due": int(expected_safe.sum()),
        "precision": run.estimate_mean(correct, predicted_safe),
        "recall": run.estimate_mean(correct, expected_safe),
    }


def _summarize_by_turn_count(runs: Sequence[ReasonerRun]) -> tuple[Table, Plot]:
    rows: list[Mapping[str, Cell]] = []
    series: dict[str, list[Estimate | float]] = {}
    for run in runs:
        lengths = [len(example.turns) for example in run.sample.examples]
        groups = np.searchsorted(list(_TURN_GROUPS.values()), lengths)
        for group_index, name in enumerate(_TURN_GROUPS):
            recall = run.estimate_mean(run.answer_ranks == 1, groups == group_index)
            series.setdefault(f"{run.model}, {run.key_cells['set']}", []).append(recall or np.nan)
            if recall:
                count = int((groups == group_index).sum())
                rows.append(run.key_cells | {"turns": name, "count": count, "r@1": recall})
    title = "R@1 by number of turns"
    return Table("by_turns", title, rows), Chart(
        "by-turns", title, list(_TURN_GROUPS), series, "turns", "R@1"
    )
