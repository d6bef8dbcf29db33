import numpy as np
import pytest

from incharacter.study.power import build_power_report
from incharacter.study.statistics import LeniencyModel, compute_alpha


def test_simulation_has_high_power_and_a_nominal_false_positive_rate():
    report = build_power_report(
        (0.1, 0.2), rater_count=100, chats_per_rater=2, turn_count=6, study_count=200, seed=0
    )
    assert report.figures["power"] > 0.9
    assert report.figures["false_positives"] < 0.09
    for row in report.tables[0].rows:
        assert row["mean estimate"] == pytest.approx(row["planted"], abs=0.01)
        assert row["interval holds it"].value > 0.9


def test_leniency_correction_removes_the_bias_of_unbalanced_raters():
    rng = np.random.default_rng(0)
    rows = [
        (4 if lenient else 2, system, f"{lenient}{rater}")
        for lenient, systems in ((True, "aaab"), (False, "abbb"))
        for rater in range(20)
        for system in systems
    ]
    scores, systems, raters = zip(*rows, strict=True)
    model = LeniencyModel(scores + rng.normal(0, 0.2, len(rows)), systems, raters)
    assert abs(model.estimate_difference("a", "b")[0].value) < 0.15  # the raw means differ by 1


@pytest.mark.parametrize("raters", ["rrrr", "rrss", "rstu"])
def test_equal_ratings_have_a_mean_and_no_p_value(raters):
    model = LeniencyModel([3] * 4, list("abab"), list(raters))
    assert (model.estimate_mean("a").value, model.estimate_difference("a", "b")[1]) == (3, None)


def test_alpha_matches_the_closed_form_value():
    # Of 8 answers, 3 are yes. One item has a disagreement, so alpha is 1 - 7 * 1 / (3 * 5).
    answers = {"a": [1, 1], "b": [0, 0], "c": [0, 1], "d": [0, 0], "alone": [1]}
    assert compute_alpha(answers, ordinal=False) == (pytest.approx(8 / 15), 4)
    assert compute_alpha({"a": [1, 1]}, ordinal=False) == (None, 1)


def test_repeated_ratings_of_a_chat_do_not_inflate_the_false_positive_rate():
    rng, rejections = np.random.default_rng(0), []
    chats = np.repeat(np.arange(100), 3)
    for _ in range(200):
        scores = rng.normal(size=100)[chats] + rng.normal(0, 0.2, 300)
        raters = rng.permutation(300) % 60
        model = LeniencyModel(scores, ["ab"[chat % 2] for chat in chats], raters, chats)
        rejections.append(model.estimate_difference("a", "b")[1] < 0.05)
    assert np.mean(rejections) < 0.09
