import pytest
from hypothesis import given
from hypothesis import strategies as st

from incharacter.agents.rerank import LazyOrder, Reranking, rank_by_score
from incharacter.core.dialogue import Verdict
from incharacter.core.errors import InputError

# Eighths are exact in binary, and make ties common.
SCORES = st.integers(-24, 24).map(lambda n: n / 8)
CONFIDENCES = st.sampled_from([0, 0, 0.375, 0.5, 0.875, 1])
ROWS = st.lists(st.tuples(SCORES, CONFIDENCES), min_size=1, max_size=25)


def create_lazy_order(rows, reranking, batch_size=1):
    """`rows` maps each text to its score and its contradiction."""

    def check_texts(texts):
        return [Verdict(c, c >= 0.5, confidence=c) for _, c in map(rows.get, texts)]

    ranked = rank_by_score(list(rows), [score for score, _ in rows.values()])
    return LazyOrder(ranked, reranking.compute_full_penalty(ranked), check_texts, batch_size)


def index_rows_by_text(rows):
    return {f"reply {number}": row for number, row in enumerate(rows)}


@given(ROWS, st.sampled_from([0, 0.5, 1, 4]), st.integers(1, 4), st.data())
def test_the_lazy_order_is_the_papers_formula(rows, weight, batch_size, data):
    k = data.draw(st.integers(1, len(rows)))
    sorted_scores = sorted((score for score, _ in rows), reverse=True)
    expected_scores = [
        score - weight * (sorted_scores[0] - sorted_scores[k - 1]) * c for score, c in rows
    ]
    order = list(create_lazy_order(index_rows_by_text(rows), Reranking(weight, k), batch_size))
    assert sorted(candidate.index for candidate in order) == list(range(len(rows)))
    assert [expected_scores[candidate.index] for candidate in order] == sorted(
        expected_scores, reverse=True
    )
    assert [candidate.final_score for candidate in order] == sorted(expected_scores, reverse=True)
    assert order == list(
        create_lazy_order(index_rows_by_text(rows), Reranking(weight, k), batch_size=len(rows))
    )


@given(ROWS, st.randoms())
def test_position_never_breaks_a_tie(rows, rng):
    shuffled = dict(rng.sample(list(index_rows_by_text(rows).items()), len(rows)))
    first, second = (
        [c.text for c in create_lazy_order(r, Reranking())]
        for r in (index_rows_by_text(rows), shuffled)
    )
    assert first == second


@given(ROWS)
def test_only_candidates_that_could_win_are_checked(rows):
    order = create_lazy_order(index_rows_by_text(rows), Reranking())
    winner = next(order)
    assert all(candidate.score >= winner.final_score for candidate in order.checked)


@pytest.mark.parametrize("contradiction_count", [0, 1, 3])
def test_checking_stops_at_the_first_consistent_candidate(contradiction_count):
    order = create_lazy_order(
        index_rows_by_text((-index, float(index < contradiction_count)) for index in range(100)),
        Reranking(),
    )
    assert next(order).index == contradiction_count
    assert len(order.checked) == contradiction_count + 1


def test_contradiction_is_demoted_with_fewer_than_k_candidates():
    order = list(create_lazy_order({"contradicting": (1, 0.5), "consistent": (0, 0)}, Reranking()))
    assert [(c.text, c.penalty) for c in order] == [("consistent", 0), ("contradicting", 4.5)]
    assert list(create_lazy_order({}, Reranking())) == []


@pytest.mark.parametrize("options", [(-1, 10), (float("nan"), 10), (float("inf"), 10), (1, 0)])
def test_invalid_options_are_rejected(options):
    with pytest.raises(InputError, match="lambda"):
        Reranking(*options)
