"""Metrics for one ranked example, shared by the ParlAI teachers and `incharacter eval`."""

from collections.abc import Sequence

from incharacter.tasks.examples import RankingExample


def compute_ranking_metrics(
    example: RankingExample, ranked_texts: Sequence[str], ks: Sequence[int]
) -> dict[str, float]:
    """Return Hits@k of `ranked_texts` for each k in `ks`.

    If `example` has labelled candidates, add Contradict@k and Entail@k, which are fractions of the
    top k. `entail@k` counts the gold reply as entailed, as Welleck et al. (2019) do, and
    `entail_no_gold@k` does not, as in later work.
    """
    scores = {f"hits@{k}": float(example.gold in ranked_texts[:k]) for k in ks}
    if is_labelled(example):
        groups = {
            "contradict": example.contradicting,
            "entail": example.entailed | {example.gold},
            "entail_no_gold": example.entailed - {example.gold},
        }
        for name, group in groups.items():
            for k in ks:
                top_texts = ranked_texts[:k]
                scores[f"{name}@{k}"] = sum(text in group for text in top_texts) / max(
                    len(top_texts), 1
                )
    return scores


def is_labelled(example: RankingExample) -> bool:
    """Return whether `example` has candidates labelled as contradicting or entailed."""
    return bool(example.contradicting or example.entailed)
