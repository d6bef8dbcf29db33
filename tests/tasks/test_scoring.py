from dataclasses import replace

import pytest

from incharacter.core.dialogue import Persona
from incharacter.tasks.examples import RankingExample
from incharacter.tasks.scoring import compute_ranking_metrics

RANKED_TEXTS = ["bad", "gold", "same", "other", "worse"]
UNLABELLED = RankingExample(Persona(), (), tuple(sorted(RANKED_TEXTS)), "gold")
LABELLED = replace(
    UNLABELLED, contradicting=frozenset({"bad", "worse"}), entailed=frozenset({"same"})
)


def test_an_unlabelled_example_has_only_hits():
    assert compute_ranking_metrics(UNLABELLED, RANKED_TEXTS, [1, 2]) == {"hits@1": 0, "hits@2": 1}


def test_metrics_are_fractions_of_the_top_k():
    assert compute_ranking_metrics(LABELLED, RANKED_TEXTS, [1, 3]) == pytest.approx(
        {"hits@1": 0, "contradict@1": 1, "entail@1": 0, "entail_no_gold@1": 0}
        | {"hits@3": 1, "contradict@3": 1 / 3, "entail@3": 2 / 3, "entail_no_gold@3": 1 / 3}
    )


def test_k_above_the_candidate_count_divides_by_that_count():
    assert compute_ranking_metrics(LABELLED, RANKED_TEXTS, [10])["contradict@10"] == 2 / 5
    assert set(compute_ranking_metrics(LABELLED, [], [1]).values()) == {0}
