import numpy as np
import pytest

from incharacter.reporting.report import Estimate
from incharacter.reporting.uncertainty import compare, estimate


def test_bernoulli_interval_matches_the_normal_approximation():
    result = estimate([0, 1] * 200)  # 1.96 × √(.25 / 400) = .049
    assert (result.value, result.low, result.high) == pytest.approx((0.5, 0.451, 0.549), abs=0.006)


def test_repeating_a_dialogues_turns_does_not_narrow_the_interval():
    values = [0, 1, 1, 0, 1, 0, 0, 1, 1, 1]
    repeated, dialogues = np.repeat(values, 30), np.repeat(range(10), 30).tolist()
    assert estimate(repeated, dialogues) == estimate(values)
    assert estimate(repeated).low > estimate(values).low + 0.1


def test_the_mean_is_over_examples_and_not_groups():
    assert estimate([1, 1, 1, 0], "aaab").value == 0.75


def test_constant_values_get_an_exact_binomial_interval():
    assert estimate([0] * 10).high == pytest.approx(1 - 0.025**0.1)
    assert estimate([1] * 10).low == pytest.approx(0.025**0.1)


def test_one_group_has_no_interval():
    assert estimate([0, 1], "aa") == Estimate(0.5)


def test_compare_returns_the_exact_permutation_p_value():
    result = compare([1] * 8, [0] * 5 + [1] * 3)
    assert result["difference"].value == 5 / 8
    assert result["p"] == 2 / 2**5


def test_compare_permutes_whole_groups():
    assert compare([1] * 6, [0] * 6, "aaabbb")["p"] == 2 / 2**2


def test_equal_systems_do_not_differ():
    assert compare([0, 1, 1], [0, 1, 1]) == {"difference": Estimate(0, 0, 0), "p": 1}


def test_the_seed_fixes_the_result():
    values = np.random.default_rng(0).random(50)
    assert estimate(values, seed=1) == estimate(values, seed=1) != estimate(values, seed=2)
