"""The coherence benchmark: the correlation of each metric with human ratings."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy import stats

from incharacter.agents.coherence import Coherence, CoherenceScorer
from incharacter.core.progress import track_progress
from incharacter.evaluation.report import build_benchmark_report
from incharacter.evaluation.sample import Sample
from incharacter.reporting.provenance import describe_model
from incharacter.reporting.report import Cell, Chart, Estimate, Plot, Report, Table
from incharacter.reporting.uncertainty import INTERVAL_NOTE, estimate_paired_statistic
from incharacter.tasks.ratings import RatedReply

_METRICS = ("coherence", "entailment", "ss_last", "ss_before", "average", "greedy", "extrema")
_DISTANCE_METRICS = ("ss_last", "ss_before")
_BATCH_SIZE = 64
_MIN_ROW_COUNT = 5


def _compute_pearson(x: np.ndarray, y: np.ndarray, axis: int = -1) -> np.ndarray:
    return np.asarray(stats.pearsonr(x, y, axis=axis).statistic)


def _compute_spearman(x: np.ndarray, y: np.ndarray, axis: int = -1) -> np.ndarray:
    return _compute_pearson(stats.rankdata(x, axis=axis), stats.rankdata(y, axis=axis), axis)


_CORRELATIONS: dict[str, Callable[..., np.ndarray]] = {
    "pearson": _compute_pearson,
    "spearman": _compute_spearman,
}


def compute_correlations(
    values: Sequence[float | None], ratings: Sequence[float], seed: int = 0
) -> dict[str, Estimate | None]:
    """Return the Pearson and Spearman correlations of `values` with `ratings`.

    Rows whose value is None are skipped. A correlation is None if too few rows remain or a column
    is constant. `seed` seeds the intervals.
    """
    pairs = [(value, r) for value, r in zip(values, ratings, strict=True) if value is not None]
    if len(pairs) < _MIN_ROW_COUNT or not np.ptp(pairs, axis=0).all():
        return dict.fromkeys(_CORRELATIONS)
    x, y = np.array(pairs).T
    return {
        name: estimate_paired_statistic(statistic, x, y, seed)
        for name, statistic in _CORRELATIONS.items()
    }


def build_coherence_report(sample: Sample[RatedReply], scorer: CoherenceScorer) -> Report:
    """Score `sample` with `scorer`, and return the report of correlations by corpus."""
    rows = sample.examples
    scores = [
        score
        for start in track_progress(range(0, len(rows), _BATCH_SIZE), "Scoring")
        for score in scorer.score_many([row.exchange for row in rows[start : start + _BATCH_SIZE]])
    ]
    corpora = {
        corpus: [index for index, row in enumerate(rows) if row.corpus == corpus]
        for corpus in sorted({row.corpus for row in rows})
    }
    correlations = {
        (corpus, metric): compute_correlations(
            [_get_signed_value(scores[i], metric) for i in indices],
            [rows[i].rating for i in indices],
            sample.seed,
        )
        for corpus, indices in corpora.items()
        for metric in _METRICS
    }
    table: list[Mapping[str, Cell]] = [
        {"corpus": corpus, "metric": metric, "count": len(corpora[corpus]), **cells}
        for (corpus, metric), cells in correlations.items()
    ]
    plots: list[Plot] = [
        Chart(
            name,
            f"{name.title()} correlation with the ratings",
            _METRICS,
            {c: [correlations[c, metric][name] or np.nan for metric in _METRICS] for c in corpora},
            y_label="correlation",
        )
        for name in _CORRELATIONS
    ]
    headline = {
        name: {
            c: cell.value if (cell := correlations[c, "coherence"][name]) else None for c in corpora
        }
        for name in _CORRELATIONS
    }
    components = scorer.judge, scorer.reasoner, scorer.ranker
    models = {component.spec.name: describe_model(component.spec) for component in components}
    return build_benchmark_report(
        "Coherence",
        {"system": scorer.judge.spec.name, **headline} | sample.get_counts(),
        [Table("correlations", "Correlation with the ratings", table)],
        plots,
        samples=[sample],
        models=models,
        notes=[
            "ss_last and ss_before are distances, so they are negated here.",
            f"{INTERVAL_NOTE}, over replies. Nothing is fitted to the ratings.",
        ],
    )


def _get_signed_value(score: Coherence, metric: str) -> float | None:
    value: float | None = getattr(score, metric)
    return -value if value is not None and metric in _DISTANCE_METRICS else value
