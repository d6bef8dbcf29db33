"""The fallback benchmark: detect that the gold reply is missing, as it is in half of the turns."""

import random
import time
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import stats

from incharacter.agents.judge import rescore_top_candidates
from incharacter.agents.ranker import Ranker
from incharacter.core.progress import track_progress
from incharacter.evaluation.ranking import score_examples
from incharacter.evaluation.report import build_benchmark_report
from incharacter.evaluation.sample import Sample
from incharacter.reporting.provenance import describe_component
from incharacter.reporting.report import Cell, Chart, Estimate, Report, Table
from incharacter.reporting.uncertainty import INTERVAL_NOTE, estimate, estimate_paired_statistic
from incharacter.tasks.examples import RankingExample


def compute_auc(scores: np.ndarray, positive: np.ndarray, axis: int = -1) -> np.ndarray:
    """Return the ROC AUC of `scores` against `positive` along `axis`.

    It is computed from ranks, so that it vectorizes over bootstrap resamples.
    """
    count = positive.sum(axis)
    u_statistic = (stats.rankdata(scores, axis=axis) * positive).sum(axis) - count * (count + 1) / 2
    return np.asarray(u_statistic / (count * (positive.shape[axis] - count)))


def remove_candidate(
    example: RankingExample, remove_gold: bool, rng: random.Random
) -> RankingExample:
    """Return `example` without its gold reply if `remove_gold`, or else without one distractor.

    `rng` selects the distractor. Either way the candidate count does not reveal the label.
    """
    distractors = [text for text in example.candidates if text != example.gold]
    remaining = (
        distractors
        if remove_gold
        else [*rng.sample(distractors, max(len(distractors) - 1, 0)), example.gold]
    )
    return replace(example, candidates=tuple(remaining))


def build_fallback_report(
    sample: Sample[RankingExample], ranker: Ranker, judges: Mapping[str, Ranker]
) -> Report:
    """Score `ranker` on `sample`, alone and with each of `judges`, and return the report.

    The headline system is the ranker with the first judge.
    """
    rng, count, seed = random.Random(sample.seed), len(sample.examples), sample.seed
    has_gold = np.array(rng.sample(range(count), count)) % 2 == 0
    examples = [
        remove_candidate(e, not p, rng) for e, p in zip(sample.examples, has_gold, strict=True)
    ]
    ranked = list(track_progress(score_examples(ranker, examples), "Ranking", count))
    aucs: dict[str, Estimate] = {}
    rows: list[Mapping[str, Cell]] = []
    for name, judge in {"ranker": None, **{f"ranker + {n}": j for n, j in judges.items()}}.items():
        start_time = time.perf_counter()
        turns = track_progress(zip(examples, ranked, strict=True), f"Judging: {name}", count)
        best = [rescore_top_candidates(judge, order, e.persona, e.history)[0] for e, order in turns]
        added_ms = 1000 * (time.perf_counter() - start_time) / count
        correct = np.array([c.text == e.gold for c, e in zip(best, examples, strict=True)])
        aucs[name] = estimate_paired_statistic(
            compute_auc, np.array([c.score for c in best]), has_gold, seed
        )
        hits = estimate(correct[has_gold], seed=seed)
        rows.append(
            {"system": name, "AUC": aucs[name], "hits@1": hits, "ms added": round(added_ms)}
        )
    models = {
        name: describe_component(component)
        for name, component in {"ranker": ranker, **judges}.items()
    }
    headline = list(aucs)[bool(judges)]
    title = "Telling that the right reply is missing"
    return build_benchmark_report(
        "Falling back",
        {"system": headline, "auc": aucs[headline].value} | sample.get_counts(),
        [Table("systems", title, rows, "hits@1 is over the turns that kept the right reply.")],
        [Chart("auc", title, list(aucs), {"AUC": list(aucs.values())}, y_label="AUC")],
        samples=[sample],
        models=models,
        notes=[f"{INTERVAL_NOTE}, over turns."],
    )
