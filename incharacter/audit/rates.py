"""Contradiction rates with 95% intervals that treat a conversation as one cluster.

The bootstrap in `reporting.uncertainty` needs every value in memory. These intervals need only two
counts for each of a bounded number of clusters.
"""

from collections import Counter, defaultdict

import numpy as np

from incharacter.audit.shards import Finding
from incharacter.reporting.report import Estimate

_MAX_CLUSTER_COUNT = 4_096


class ClusteredRate:
    """The number of checked and of flagged turns in each cluster."""

    def __init__(self) -> None:
        self._checked_counts: Counter[int] = Counter()
        self._flagged_counts: Counter[int] = Counter()

    @property
    def checked_count(self) -> int:
        return self._checked_counts.total()

    @property
    def flagged_count(self) -> int:
        return self._flagged_counts.total()

    @property
    def value(self) -> float | None:
        """The fraction of checked turns that were flagged, or None if none was checked."""
        return self.flagged_count / self.checked_count if self._checked_counts else None

    def add_turn(self, cluster_index: int, is_flagged: bool) -> None:
        """Count one checked turn of the cluster `cluster_index`."""
        self._checked_counts[cluster_index] += 1
        self._flagged_counts[cluster_index] += is_flagged

    def estimate_rate(self) -> Estimate | None:
        """Return `value` with its Wilson interval, which requires at least two clusters."""
        if (rate := self.value) is None:
            return None
        if len(self._checked_counts) < 2:
            return Estimate(rate)
        from statsmodels.stats.proportion import proportion_confint

        sample_size = self._compute_effective_sample_size(rate)
        low, high = proportion_confint(rate * sample_size, sample_size, method="wilson")
        return Estimate(rate, min(float(low), rate), max(float(high), rate))

    def estimate_difference(self, baseline: ClusteredRate) -> Estimate | None:
        """Return this rate minus that of the independent `baseline`, with Newcombe's interval."""
        rate, baseline_rate = self.value, baseline.value
        if rate is None or baseline_rate is None:
            return None
        if min(len(self._checked_counts), len(baseline._checked_counts)) < 2:
            return Estimate(rate - baseline_rate)
        from statsmodels.stats.proportion import confint_proportions_2indep

        sample_size = self._compute_effective_sample_size(rate)
        baseline_size = baseline._compute_effective_sample_size(baseline_rate)
        low, high = confint_proportions_2indep(
            rate * sample_size,
            sample_size,
            baseline_rate * baseline_size,
            baseline_size,
            method="newcomb",
        )
        return Estimate(rate - baseline_rate, float(low), float(high))

    def _compute_effective_sample_size(self, rate: float) -> float:
        """Return the number of independent turns that would estimate `rate` as precisely."""
        from scipy import stats

        checked = np.array(list(self._checked_counts.values()), float)
        flagged = np.array([self._flagged_counts[index] for index in self._checked_counts], float)
        cluster_count, turn_count = len(checked), checked.sum()
        if rate in (0, 1):  # the correlation within a cluster is unknown, so assume that it is 1
            return float(turn_count**2 / (checked**2).sum())
        variance = cluster_count * np.var(flagged - rate * checked, ddof=1) / turn_count**2
        binomial_variance = rate * (1 - rate) / turn_count
        # A variance that is estimated from few clusters has few degrees of freedom.
        variance *= (stats.t.ppf(0.975, cluster_count - 1) / stats.norm.ppf(0.975)) ** 2
        return float(rate * (1 - rate) / max(variance, binomial_variance))


class Rates:
    """The rate of an audit, `overall` and for each range of turn numbers."""

    def __init__(self) -> None:
        self.overall = ClusteredRate()
        self._by_exponent: defaultdict[int, ClusteredRate] = defaultdict(ClusteredRate)

    def add_finding(self, finding: Finding) -> None:
        """Count `finding`, unless its turn is unchecked."""
        if finding["status"] != "unchecked":
            # Merging unrelated clusters bounds the memory, and adds no bias.
            cluster_index = finding["cluster"] % _MAX_CLUSTER_COUNT
            exponent = max((finding["turn"] - 1).bit_length(), 1)
            for rate in (self.overall, self._by_exponent[exponent]):
                rate.add_turn(cluster_index, finding["status"] == "contradiction")

    def get_rates_by_turn_range(self) -> dict[str, ClusteredRate]:
        """Return the rates of turns 1-2, 3-4, 5-8, 9-16 and so on, where any was checked."""
        return {
            f"{2 ** (exponent - 1) + (exponent > 1)}-{2**exponent}": rate
            for exponent, rate in sorted(self._by_exponent.items())
        }
