"""Intervals and paired tests for means. Each group, such as a dialogue, is resampled as a unit."""

import warnings
from collections.abc import Callable, Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from incharacter.reporting.report import Cell, Estimate

Groups = Sequence[Hashable] | None
INTERVAL_NOTE = "Brackets hold 95% bootstrap intervals"
PAIRED_TEST_NOTE = (
    "The difference is the system's figure less the other's, on the same examples. "
    "p is from a two-sided paired permutation test, not corrected for the number of comparisons."
)
_RESAMPLE_COUNT, _PERMUTATION_COUNT, _BATCH_SIZE = 2_000, 4_999, 250


def estimate(values: ArrayLike, groups: Groups = None, seed: int = 0) -> Estimate:
    """Return the mean of `values`, each from 0 to 1, with a 95% interval.

    Values with the same entry in `groups` are resampled together. `seed` seeds the bootstrap.
    """
    sums, sizes = _sum_by_group(values, groups)
    if len(sums) > 1 and sums.sum() in (0, sizes.sum()):
        # Every resample would be the same, so this is the exact binomial interval over groups.
        mean = float(sums.any())
        exact = stats.binomtest(int(mean) * len(sums), len(sums)).proportion_ci()
        return Estimate(mean, float(exact.low), float(exact.high))
    return _bootstrap_mean(sums, sizes, seed)


def compare(
    values: ArrayLike, baseline_values: ArrayLike, groups: Groups = None, seed: int = 0
) -> dict[str, Cell]:
    """Return the table cells `difference` and `p` for `values` against `baseline_values`.

    Both are results on the same examples. `groups` and `seed` are as for `estimate`.
    """
    sums, sizes = _sum_by_group(
        np.asarray(values, float) - np.asarray(baseline_values, float), groups
    )
    nonzero_sums = sums[abs(sums) > 1e-9]  # swapping the two systems changes no other group
    p = 1.0
    if len(nonzero_sums) > 1:
        p = stats.permutation_test(
            (nonzero_sums,),
            np.sum,
            permutation_type="samples",
            n_resamples=_PERMUTATION_COUNT,
            batch=_BATCH_SIZE,
            rng=seed,
        ).pvalue
    return {"difference": _bootstrap_mean(sums, sizes, seed), "p": float(p)}


def estimate_paired_statistic(
    statistic: Callable[..., np.ndarray], x: np.ndarray, y: np.ndarray, seed: int = 0
) -> Estimate:
    """Return `statistic(x, y)`, such as a correlation, with a 95% bootstrap interval.

    `statistic` must accept an `axis` argument. `seed` seeds the bootstrap.
    """
    value = float(statistic(x, y))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # with few rows, some resamples have no variance
        resampled = stats.bootstrap(
            (x, y),
            statistic,
            paired=True,
            method="percentile",
            n_resamples=_RESAMPLE_COUNT,
            batch=_BATCH_SIZE,
            rng=seed,
        ).bootstrap_distribution
    return Estimate(value, *np.nanquantile(resampled, [0.025, 0.975]).tolist())


def _sum_by_group(values: ArrayLike, groups: Groups) -> tuple[np.ndarray, np.ndarray]:
    numbers = np.asarray(values, float)
    if groups is None:
        return numbers, np.ones(len(numbers))
    group_indices: dict[Hashable, int] = {}
    group_ids = [group_indices.setdefault(group, len(group_indices)) for group in groups]
    return np.bincount(group_ids, numbers), np.bincount(group_ids)


def _bootstrap_mean(sums: np.ndarray, sizes: np.ndarray, seed: int) -> Estimate:
    mean = float(sums.sum() / sizes.sum())
    if len(sums) < 2:
        return Estimate(mean)
    low, high = stats.bootstrap(
        (sums, sizes),
        lambda sums, sizes, axis: sums.sum(axis) / sizes.sum(axis),
        paired=True,
        method="percentile",
        n_resamples=_RESAMPLE_COUNT,
        batch=_BATCH_SIZE,
        rng=seed,
    ).confidence_interval
    return Estimate(mean, float(low), float(high))
