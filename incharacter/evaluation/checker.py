"""The checker benchmark: recall, false positive rate, AUC and calibration."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from incharacter.core.dialogue import get_last_message
from incharacter.evaluation.checker_sets import add_unrelated_facts
from incharacter.evaluation.report import build_benchmark_report
from incharacter.evaluation.sample import Sample, draw_seeded_sample
from incharacter.nli.checker import Checker
from incharacter.reporting.provenance import describe_checker
from incharacter.reporting.report import Cell, Chart, Estimate, Report, Table
from incharacter.reporting.uncertainty import INTERVAL_NOTE, estimate
from incharacter.tasks.cases import LabelledCase, check_cases

_BIN_COUNT = 10
_LONG_REPLY_SETS = ("roleplay", "support", "rp-bench")
_LENGTH_BOUNDS = (0, 100, 400, 1_200, 2_400)
_PADDED_SUFFIX = " + 50 facts"
_HEADLINE_METRICS = {
    "accuracy": ("cases", "accuracy"),
    "recall": ("cases", "recall"),
    "input_accuracy": ("input", "accuracy"),
    "false_alarms": ("convai2", "false alarms"),
    "false_alarms_with_50_facts": ("convai2" + _PADDED_SUFFIX, "false alarms"),
    "roleplay_recall": ("roleplay", "recall"),
    "roleplay_false_alarms": ("roleplay", "false alarms"),
    "support_recall": ("support", "recall"),
    "support_false_alarms": ("support", "false alarms"),
    "rp_bench_false_alarms": ("rp-bench", "false alarms"),
    "decode_auc": ("decode", "AUC"),
    "decode_accuracy": ("decode", "accuracy"),
    "decode_balanced_accuracy": ("decode", "accuracy at the balanced threshold"),
}


class CheckerRun(NamedTuple):
    """One checker's scores on one set."""

    model: str
    set: str
    cases: Sequence[LabelledCase]
    scores: np.ndarray
    threshold: float
    balanced_threshold: float = 0.5
    unchecked_count: int | None = None

    @property
    def labels(self) -> np.ndarray:
        """Whether each case is a contradiction."""
        return np.array([case.contradicts for case in self.cases], bool)

    @property
    def has_both_labels(self) -> bool:
        return len(set(self.labels)) == 2

    def filter_by_kind(self, kind: str) -> CheckerRun:
        """Return this run restricted to the cases of `kind`."""
        rows = [row for row, case in enumerate(self.cases) if case.kind == kind]
        cases = [self.cases[row] for row in rows]
        return self._replace(cases=cases, scores=self.scores[rows], unchecked_count=None)


def compute_calibration_error(scores: np.ndarray, labels: np.ndarray) -> float:
    """Return the expected calibration error of `scores` against `labels`, over ten equal bins."""
    return float(abs(np.bincount(_get_bin_indices(scores), scores - labels)).sum() / len(scores))


def compute_checker_metrics(run: CheckerRun, seed: int = 0) -> dict[str, Cell]:
    """Return the metrics of `run` as table cells. `seed` seeds the intervals."""
    labels, flagged = run.labels, run.scores >= run.threshold
    has_both_labels = run.has_both_labels
    return {
        "count": len(labels),
        **({} if run.unchecked_count is None else {"unchecked": run.unchecked_count}),
        "accuracy": estimate(flagged == labels, seed=seed),
        "recall": estimate(flagged[labels], seed=seed) if labels.any() else None,
        "false alarms": None if labels.all() else estimate(flagged[~labels], seed=seed),
        "accuracy at the balanced threshold": float(
            np.mean((run.scores >= run.balanced_threshold) == labels)
        ),
        "AUC": float(roc_auc_score(labels, run.scores)) if has_both_labels else None,
        "calibration error": compute_calibration_error(run.scores, labels),
    }


def build_checker_report(
    samples: Sequence[Sample[LabelledCase]],
    checkers: Mapping[str, Checker],
    ungated_limit: int,
    error_count: int = 5,
) -> Report:
    """Score `checkers` on `samples` and return the report. The first checker is the headline.

    A checker without a gate scores at most `ungated_limit` ConvAI2 replies. The report lists the
    `error_count` largest errors of each set.
    """
    seed = samples[0].seed
    runs = [
        run for s in samples for c in checkers.items() for run in _iter_runs(s, *c, ungated_limit)
    ]
    cells = {(run.model, run.set): compute_checker_metrics(run, seed) for run in runs}
    headline = next(iter(checkers))
    figures: dict[str, Any] = {"system": headline}
    for key, (name, metric) in _HEADLINE_METRICS.items():
        if isinstance(cell := cells.get((headline, name), {}).get(metric), Estimate | float):
            figures[key] = cell.value if isinstance(cell, Estimate) else cell
    unpadded_runs = [run for run in runs if not run.set.endswith(_PADDED_SUFFIX)]
    by_kind = [
        {"set": run.set, "kind": kind, "model": run.model}
        | compute_checker_metrics(run.filter_by_kind(kind), seed)
        for run in unpadded_runs
        for kind in sorted({case.kind for case in run.cases} - {""})
    ]
    by_kind.sort(key=lambda row: (str(row["set"]), str(row["kind"])))
    models = {name: r for c in checkers.values() for name, r in describe_checker(c).items()}
    return build_benchmark_report(
        "Checker",
        figures,
        [
            Table(
                "sets", "By set", [{"set": s, "model": m} | row for (m, s), row in cells.items()]
            ),
            Table("by_kind", "By kind of case", by_kind),
            _build_length_table([run for run in unpadded_runs if run.model == headline], seed),
        ],
        [
            chart
            for s in samples
            for chart in _iter_charts([r for r in unpadded_runs if r.set == s.sources[0]])
        ],
        [_build_error_table(run, error_count) for run in unpadded_runs if run.model == headline],
        samples=samples,
        models=models,
        notes=[
            "Each model is at its own threshold, and no test set's rows set one. cases, roleplay, "
            "support and languages are model-written and model-labelled. Every convai2 and "
            "rp-bench reply counts as consistent. An unchecked reply counts as not flagged.",
            "A model without a gate scores a smaller sample of the larger sets: see the counts.",
            f"{INTERVAL_NOTE}, over replies.",
        ],
    )


def _iter_runs(
    sample: Sample[LabelledCase], model: str, checker: Checker, ungated_limit: int
) -> Iterator[CheckerRun]:
    name, cases = sample.sources[0], sample.examples
    variants = {name: cases}
    if name == "convai2":
        # Without a gate, every fact costs a pass of the model.
        limits = (None, None) if checker.gate else (ungated_limit, -(-ungated_limit // 10))
        variants[name], padding_cases = (
            draw_seeded_sample(cases, limit, sample.seed) for limit in limits
        )
        variants[name + _PADDED_SUFFIX] = list(map(add_unrelated_facts, padding_cases))
    elif name.removesuffix("-valid") in _LONG_REPLY_SETS and not checker.gate:
        variants[name] = draw_seeded_sample(cases, -(-ungated_limit // 30), sample.seed)
    for title, rows in variants.items():
        thresholds = checker.calibration.threshold, checker.calibration.balanced
        verdicts = check_cases(checker, rows)
        scores = np.array([verdict.contradiction for verdict in verdicts])
        unchecked_count = sum(verdict.status == "unchecked" for verdict in verdicts)
        yield CheckerRun(model, title, rows, scores, *thresholds, unchecked_count)


def _build_length_table(runs: Sequence[CheckerRun], seed: int) -> Table:
    """Return the false alarms of `runs` together, by the reply's length in characters."""
    flags_by_bound: dict[int, list[bool]] = {bound: [] for bound in _LENGTH_BOUNDS}
    for run in runs:
        for row, score in zip(run.cases, run.scores, strict=True):
            if not row.contradicts:
                bound = max(bound for bound in _LENGTH_BOUNDS if bound <= len(row.case.reply))
                flags_by_bound[bound].append(score >= run.threshold)
    rows: list[Mapping[str, Cell]] = [
        {"characters from": bound, "count": len(flags), "false alarms": estimate(flags, seed=seed)}
        for bound, flags in flags_by_bound.items()
        if flags
    ]
    return Table("by_length", "False alarms by reply length", rows)


def _get_bin_indices(scores: np.ndarray) -> np.ndarray:
    return np.asarray((scores * _BIN_COUNT).astype(int).clip(max=_BIN_COUNT - 1))


def _iter_charts(runs: Sequence[CheckerRun]) -> Iterator[Chart]:
    """Yield the charts of `runs`, which are all on one set."""
    name, grid = runs[0].set, np.linspace(0, 1, 101)
    if not all(run.has_both_labels for run in runs):
        flagged = {run.model: (run.scores >= grid[1:, None]).mean(1).tolist() for run in runs}
        yield Chart(
            f"flagged-{name}",
            f"Replies flagged: {name}",
            grid[1:].tolist(),
            flagged,
            "threshold",
            "share flagged",
        )
        return
    recalls = {
        run.model: np.interp(grid, *roc_curve(run.labels, run.scores)[:2]).tolist() for run in runs
    }
    yield Chart(f"roc-{name}", f"ROC: {name}", grid.tolist(), recalls, "false alarms", "recall")
    bin_centers = ((np.arange(_BIN_COUNT) + 0.5) / _BIN_COUNT).tolist()
    observed: dict[str, list[float]] = {"calibrated": bin_centers}
    for run in runs:
        members = (
            run.labels[_get_bin_indices(run.scores) == bin_index] for bin_index in range(_BIN_COUNT)
        )
        observed[run.model] = [float(m.mean()) if len(m) else np.nan for m in members]
    yield Chart(
        f"reliability-{name}",
        f"Reliability: {name}",
        bin_centers,
        observed,
        "score",
        "share that contradict",
    )


def _build_error_table(run: CheckerRun, count: int) -> Table:
    error_rows = np.flatnonzero((run.scores >= run.threshold) != run.labels).tolist()
    rows: list[Mapping[str, Cell]] = [
        {
            "kind": run.cases[row].kind or None,
            "persona": " ".join(run.cases[row].case.persona.facts) or None,
            "earlier turns": " | ".join(
                t.text for t in run.cases[row].case.history[:-1] if t.speaker == "bot"
            )
            or None,
            "message": get_last_message(run.cases[row].case.history) or None,
            "reply": run.cases[row].case.reply,
            "contradicts": run.cases[row].contradicts,
            "score": float(run.scores[row]),
        }
        for row in sorted(error_rows, key=lambda row: -abs(run.scores[row] - run.labels[row]))[
            :count
        ]
    ]
    return Table(f"worst_{run.set}", f"Worst of {len(error_rows):,} mistakes: {run.set}", rows)
