import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from incharacter.core.dialogue import Dialogue
from incharacter.core.messages import parse_history
from incharacter.evaluation.coherence import compute_correlations
from incharacter.evaluation.fallback import compute_auc
from incharacter.evaluation.mutual import build_mutual_report
from incharacter.evaluation.sample import Sample
from incharacter.nli.similarity import compute_dullness_penalty, compute_word_metrics
from incharacter.tasks.datasets import Split
from incharacter.tasks.inferconvai import build_inferconvai
from incharacter.tasks.mutual import MutualExample
from incharacter.training.reasoner import fit_safe_score


class FixedChooser:
    def __init__(self, scores):
        self.scores = scores

    def score_many(self, questions):
        return [np.array(self.scores) for _ in questions]


def build_report(answers, scores, name="mutual:dev", last="d{}"):
    examples = [
        MutualExample(
            f"q{n}", (("f", f"line {n}"),), (f"a{n}", f"b{n}", f"c{n}", last.format(n)), answer
        )
        for n, answer in enumerate(answers)
    ]
    return build_mutual_report(
        [Sample.from_splits([Split(name, examples, None, "")])], {"m": FixedChooser(scores)}
    )


def test_recall_and_mrr_match_expected_values():
    figures = build_report([0, 0, 1, 3], [4, 3, 2, 1]).figures
    assert (figures["r@1"], figures["r@2"], figures["mrr"]) == (0.5, 0.75, (1 + 1 + 0.5 + 0.25) / 4)


def test_tied_scores_are_at_chance_for_a_fixed_answer_index():
    assert build_report([0] * 600, [0, 0, 0, 0]).figures["r@1"] == pytest.approx(0.25, abs=0.06)


def test_always_choosing_the_safe_reply_has_full_recall_and_low_precision():
    (row,) = build_report([3, 0, 1, 2], [0, 0, 0, 1], "mutual_plus:dev", "Pardon?").as_json()[
        "tables"
    ]["safe"]
    assert (row["due"], row["precision"]["value"], row["recall"]["value"]) == (1, 0.25, 1)


def test_safe_score_is_between_correct_and_incorrect_scores():
    assert -3 < fit_safe_score(np.array([[6.0, -3, -4, -5], [-6, 5, -3, -4]]), np.array([0, 1])) < 5


@given(st.lists(st.integers(0, 5), min_size=4, max_size=30))
def test_auc_agrees_with_scikit_learn(scores):
    positive = np.arange(len(scores)) % 2 == 0
    assert compute_auc(np.array(scores), positive) == pytest.approx(roc_auc_score(positive, scores))


def test_spearman_differs_from_pearson_and_constant_input_gives_none():
    result = compute_correlations([1, 2, 3, 4, 100, None], [1, 2, 3, 4, 5, 6])
    assert result["spearman"].value == pytest.approx(1)
    assert result["pearson"].value == pytest.approx(0.725, abs=0.001)
    assert compute_correlations([1] * 6, range(6)) == {"pearson": None, "spearman": None}


def test_word_metrics_match_expected_values():
    result = compute_word_metrics(np.array([[1.0, 0], [0, -2]]), np.array([[1.0, 0]]))
    assert result == pytest.approx((5**-0.5, (1 + 0.5) / 2, 5**-0.5))


def test_only_dull_words_are_penalised():
    assert compute_dullness_penalty("I don't know.") == pytest.approx(1 + np.log10(5 / 2))
    assert compute_dullness_penalty("I know Paris well.") == compute_dullness_penalty("") == 1


def test_inferconvai_entails_exactly_the_true_next_turns():
    rng = random.Random(0)
    transcripts = [[f"Talk {d} turn {t} says {rng.random()}" for t in range(4)] for d in range(30)]
    pairs = list(
        build_inferconvai([Dialogue(parse_history(transcript)) for transcript in transcripts], [])
    )
    expected_pairs = {
        (
            " ".join([f"B: {transcript[t - 2]}."] * (t > 1) + [f"A: {transcript[t - 1]}."]),
            f"B: {transcript[t]}.",
        )
        for transcript in transcripts
        for t in (1, 2, 3)
    }
    assert {(p.premise, p.hypothesis) for p in pairs if p.label == "entailment"} == expected_pairs
    assert not expected_pairs & {
        (p.premise, p.hypothesis) for p in pairs if p.label != "entailment"
    }
    assert {p.kind for p in pairs} >= {"other dialogue", "same dialogue", "dull", "shuffled"}
