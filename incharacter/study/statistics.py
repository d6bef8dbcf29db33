"""Compare systems when each rater rates several chats and raters differ in leniency."""

from collections.abc import Hashable, Mapping, Sequence

import krippendorff
import numpy as np
from statsmodels.regression.linear_model import OLS

from incharacter.reporting.report import Estimate

_MAX_CORRELATION = 0.95
_EPSILON = 1e-9


class LeniencyModel:
    """score = the system's mean + the rater's leniency + noise, with leniency as a random effect.

    It is fitted by generalised least squares. Its errors are clustered by rater, and also by chat
    where raters share chats. Its t tests have one degree of freedom fewer than there are clusters.
    """

    def __init__(
        self,
        scores: Sequence[float],
        systems: Sequence[str],
        raters: Sequence[str],
        chats: Sequence[int] = (),
        correct_leniency: bool = True,
    ) -> None:
        """Fit `scores`, whose system, rater and chat ids are in `systems`, `raters` and `chats`.

        Without `correct_leniency`, the fit is ordinary least squares.
        """
        self.systems = list(dict.fromkeys(systems))
        values = np.array(scores, float)
        columns = (np.array(systems)[:, None] == np.array(self.systems)).astype(float)
        _, groups, group_sizes = np.unique(raters, return_inverse=True, return_counts=True)
        residuals = values - columns @ (columns.T @ values / columns.sum(0))
        correlation = (
            _estimate_intraclass_correlation(residuals, groups, group_sizes)
            if correct_leniency
            else 0.0
        )
        shrinkage = (
            1 - np.sqrt((1 - correlation) / (1 - correlation + group_sizes * correlation))
        ) / group_sizes

        def quasi_demean(column: np.ndarray) -> np.ndarray:
            return np.asarray(column - (shrinkage * np.bincount(groups, column))[groups])

        model = OLS(quasi_demean(values), np.column_stack([quasi_demean(c) for c in columns.T]))
        self._testable = len(group_sizes) > 1 and len(values) > len(self.systems)
        if len(set(chats)) < len(chats):
            self._testable &= len(set(chats)) > len(self.systems)
            groups = np.column_stack([groups, np.unique(chats, return_inverse=True)[1]])
        cluster_options = {"cov_type": "cluster", "cov_kwds": {"groups": groups}, "use_t": True}
        self._fit_result = model.fit(**(cluster_options if self._testable else {}))

    def estimate_mean(self, system: str) -> Estimate:
        """Return the estimated mean score of `system`."""
        return self._estimate_contrast({system: 1})[0]

    def estimate_difference(self, system: str, other: str) -> tuple[Estimate, float | None]:
        """Return the mean of `system` minus that of `other`, and its two-sided p-value.

        The p-value is None if the ratings are too few or have no variance.
        """
        return self._estimate_contrast({system: 1, other: -1})

    def _estimate_contrast(self, weights: Mapping[str, int]) -> tuple[Estimate, float | None]:
        row = np.array([weights.get(system, 0) for system in self.systems])
        value = float(row @ self._fit_result.params)
        if not self._testable or row @ self._fit_result.cov_params() @ row < _EPSILON:
            return Estimate(round(value, 12)), None
        test = self._fit_result.t_test(row)
        return Estimate(value, *test.conf_int()[0].tolist()), float(test.pvalue)


def _estimate_intraclass_correlation(
    residuals: np.ndarray, groups: np.ndarray, group_sizes: np.ndarray
) -> float:
    """Return the correlation between two `residuals` of one rater, as indexed by `groups`."""
    pair_count, variance = (group_sizes * (group_sizes - 1)).sum(), np.mean(residuals**2)
    if not pair_count or variance < _EPSILON:
        return 0.0
    covariance = ((np.bincount(groups, residuals) ** 2).sum() - (residuals**2).sum()) / pair_count
    return float(np.clip(covariance / variance, 0, _MAX_CORRELATION))


def compute_alpha(
    answers: Mapping[Hashable, Sequence[int]], ordinal: bool
) -> tuple[float | None, int]:
    """Return Krippendorff's alpha and the item count, over items with several `answers`.

    The level of measurement is ordinal if `ordinal`, and nominal otherwise.
    """
    shared_items = [item_answers for item_answers in answers.values() if len(item_answers) > 1]
    values = sorted({answer for item_answers in shared_items for answer in item_answers})
    if len(values) < 2:
        return None, len(shared_items)
    counts = np.array(
        [[list(item_answers).count(value) for value in values] for item_answers in shared_items]
    )
    alpha = krippendorff.alpha(
        value_counts=counts, level_of_measurement="ordinal" if ordinal else "nominal"
    )
    return float(alpha), len(shared_items)
