import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from incharacter.core.errors import InputError
from incharacter.nli.calibration import Calibration
from incharacter.training.calibrate import fit_calibration


def compute_scores(calibration, log_odds):
    """Return the checker's scores under `calibration` for the contradiction `log_odds`."""
    other_probability = expit(-log_odds) / 2
    return calibration.apply(
        np.column_stack([other_probability, other_probability, expit(log_odds)])
    )[:, 2]


def fit_to_log_odds(consistent, contradicting, false_alarms, initial=Calibration()):  # noqa: B008 - it is frozen
    scores = compute_scores(initial, np.concatenate([consistent, contradicting]))
    return fit_calibration(scores, np.arange(len(scores)) >= len(consistent), false_alarms, initial)


@given(
    st.integers(0, 1000),
    st.integers(19, 120),
    st.sampled_from([0, 5, 40]),
    st.floats(0.05, 0.5),
    st.builds(Calibration, st.floats(0.3, 2), st.floats(-2, 2)),
    st.sampled_from([0, 6]),
)
def test_false_positive_rate_is_within_the_conformal_bound(
    seed, consistent_count, contradiction_count, false_alarms, initial, decimals
):
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-2, 2, consistent_count).round(decimals)  # rounding makes ties
    calibration = fit_to_log_odds(
        log_odds, rng.normal(3, 2, contradiction_count), false_alarms, initial
    )
    flagged = (compute_scores(calibration, log_odds) >= calibration.threshold).sum()
    # A new reply is as likely to fall in any of the gaps between the consistent scores.
    assert (flagged + 1) / (consistent_count + 1) <= false_alarms + 1e-9


@pytest.mark.parametrize(("consistent_count", "false_alarms"), [(19, 0.05), (49, 0.2)])
def test_false_positive_rate_on_new_replies_matches_the_target(consistent_count, false_alarms):
    rng, rates = np.random.default_rng(0), []
    for _ in range(300):
        calibration = fit_to_log_odds(
            rng.normal(-2, 2, consistent_count), rng.normal(3, 2, 25), false_alarms
        )
        rates.append(
            (compute_scores(calibration, rng.normal(-2, 2, 500)) >= calibration.threshold).mean()
        )
    assert np.mean(rates) == pytest.approx(false_alarms, abs=0.01)


@pytest.mark.parametrize("initial", [Calibration(), Calibration(0.5, 1)])
def test_true_scaling_is_recovered_from_any_initial_calibration(initial):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(0, 4, 5000)
    contradicts = rng.random(5000) < expit(0.6 * log_odds - 1)
    calibration = fit_to_log_odds(log_odds[~contradicts], log_odds[contradicts], 0.05, initial)
    assert (calibration.slope, calibration.intercept) == pytest.approx((0.6, -1), abs=0.1)


def test_replies_without_premises_are_not_flagged():
    calibration = fit_calibration(np.zeros(30), np.zeros(30, bool), 0.1, Calibration())
    assert calibration.threshold > 0


def test_too_few_rows_and_swapped_labels_are_rejected():
    with pytest.raises(InputError, match="at least 19"):
        fit_to_log_odds(np.zeros(18), np.ones(30), 0.05)
    with pytest.raises(InputError, match="Check the labels"):
        fit_to_log_odds(np.full(30, 3.0), np.full(30, -3.0), 0.05)


def test_false_alarms_do_not_grow_with_the_passage_count():
    rng = np.random.default_rng(0)

    def draw_log_odds(passage_count, row_count):
        return rng.logistic(-6, 1, (row_count, passage_count)).max(1)

    counts = np.repeat([1, 4, 16, 1], 600)
    consistent = np.concatenate([draw_log_odds(count, 600) for count in (1, 4, 16)])
    scores = expit(np.concatenate([consistent, rng.normal(3, 2, 600)]))
    calibration = fit_calibration(scores, np.arange(2400) >= 1800, 0.05, Calibration(), counts)
    for count in (1, 16):
        probabilities = expit(draw_log_odds(count, 4000))
        rows = np.column_stack([1 - probabilities, 0 * probabilities, probabilities])
        flagged = calibration.apply(rows, count)[:, 2] >= calibration.threshold
        assert flagged.mean() == pytest.approx(0.05, abs=0.02)
