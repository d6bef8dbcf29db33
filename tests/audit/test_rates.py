import numpy as np
import pytest

from incharacter.audit.rates import ClusteredRate, Rates
from incharacter.reporting.report import Estimate


def create_rate(conversations):
    rate = ClusteredRate()
    for cluster_index, flags in enumerate(conversations):
        for is_flagged in flags:
            rate.add_turn(cluster_index, bool(is_flagged))
    return rate


def test_intervals_cover_the_true_values_when_flags_are_correlated_within_conversations():
    generator = np.random.default_rng(0)

    def sample_rate(mean):
        probabilities = generator.beta(2 * mean, 2 * (1 - mean), 40)
        return create_rate(generator.random(generator.integers(1, 20)) < p for p in probabilities)

    pairs = [(sample_rate(0.1), sample_rate(0.3)) for _ in range(100)]
    rates = [rate.estimate_rate() for _, rate in pairs]
    differences = [rate.estimate_difference(baseline) for rate, baseline in pairs]
    assert 0.9 <= np.mean([rate.low <= 0.3 <= rate.high for rate in rates]) < 1
    assert 0.9 <= np.mean([delta.low <= -0.2 <= delta.high for delta in differences]) < 1


@pytest.mark.parametrize("flags", [[0] * 10, [1] * 10, [1, 1, 0, 0, 0, 0, 0, 0, 0, 0]])
def test_repeating_each_turn_within_its_conversation_does_not_narrow_the_interval(flags):
    single, repeated = (create_rate([flag] * n for flag in flags).estimate_rate() for n in (1, 50))
    assert (repeated.low, repeated.high) == pytest.approx((single.low, single.high))
    assert single.high - single.low > 0.25


def test_single_cluster_has_no_interval():
    rate = create_rate([[0, 1, 0, 0]])
    assert rate.estimate_rate() == Estimate(0.25)
    assert rate.estimate_difference(create_rate([[0], [1]])) == Estimate(-0.25)


def test_turn_ranges_double_and_exclude_unchecked_turns():
    rates = Rates()
    for turn in (17, 1, 2, 3, 4, 5, 8):
        rates.add_finding({"cluster": 1, "turn": turn, "status": "consistent"})
    rates.add_finding({"cluster": 1, "turn": 9, "status": "unchecked"})
    counts = [(name, rate.checked_count) for name, rate in rates.get_rates_by_turn_range().items()]
    assert counts == [("1-2", 2), ("3-4", 2), ("5-8", 2), ("17-32", 1)]
