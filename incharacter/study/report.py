"""A study's report: mean ratings, differences, inter-rater reliability and checker agreement."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import astuple
from itertools import combinations
from statistics import fmean

import numpy as np
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from incharacter.core.errors import InputError
from incharacter.nli.checker import Checker, iter_reply_cases
from incharacter.reporting.provenance import describe_checker
from incharacter.reporting.report import Cell, Chart, Estimate, Report, Table
from incharacter.reporting.uncertainty import estimate
from incharacter.study.results import Rating, Results
from incharacter.study.statistics import LeniencyModel, compute_alpha

type Rows = list[Mapping[str, Cell]]
MEASURES: dict[str, Callable[[Rating], float]] = {
    "persona": lambda rating: rating.persona_score,
    "consistent": lambda rating: fmean(mark.consistent for mark in rating.marks),
    "contradicts": lambda rating: fmean(mark.contradicts for mark in rating.marks),
}
_TITLES = {
    "persona": "How well the persona showed, 1 to 5",
    "consistent": "Share of replies that agree with the persona",
    "contradicts": "Share of replies that contradict",
}
_MIN_RELIABLE_RATERS = 20


def fit_measure(
    measure: str, ratings: Sequence[Rating], correct_leniency: bool = True
) -> LeniencyModel:
    """Fit a model to `measure` of `ratings`, with a rater effect if `correct_leniency`."""
    scores = [MEASURES[measure](rating) for rating in ratings]
    systems, raters = [r.system for r in ratings], [r.rater.name for r in ratings]
    return LeniencyModel(scores, systems, raters, [r.chat for r in ratings], correct_leniency)


def build_study_report(results: Results, checker: Checker) -> Report:
    """Return the report on `results`, including the agreement of `checker` with the raters."""
    if not (ratings := results.included_ratings):
        raise InputError("there are no ratings to report yet. See: incharacter study status")
    ratings_by_system = {
        name: [r for r in ratings if r.system == name] for name in results.target_counts
    }
    ratings_by_system = {
        name: system_ratings for name, system_ratings in ratings_by_system.items() if system_ratings
    }
    models = {measure: fit_measure(measure, ratings) for measure in MEASURES}
    raw = {
        m: {
            name: _estimate_raw_mean(m, system_ratings)
            for name, system_ratings in ratings_by_system.items()
        }
        for m in MEASURES
    }
    corrected = {
        m: {n: _clip_to_range(m, models[m].estimate_mean(n)) for n in ratings_by_system}
        for m in MEASURES
    }

    def build_rows(means: Mapping[str, Mapping[str, Estimate]]) -> Rows:
        return [
            {
                "system": name,
                "chats": len(system_ratings),
                "raters": len({r.rater for r in system_ratings}),
                **{measure: means[measure][name] for measure in MEASURES},
            }
            for name, system_ratings in ratings_by_system.items()
        ]

    differences: Rows = [
        {"system": first, "against": second, "measure": measure, "difference": result, "p": p}
        for first, second in combinations(ratings_by_system, 2)
        for measure, model in models.items()
        for result, p in [model.estimate_difference(first, second)]
    ]
    excluded: Rows = [{"rater": r.name, "reason": r.excluded} for r in results.raters if r.excluded]
    rater_count = len({rating.rater for rating in ratings})
    return Report(
        ("Study with SIMULATED raters: " if results.simulated else "Study: ")
        + results.design.title,
        {"simulated": results.simulated, "ratings": len(ratings), "raters": rater_count}
        | {"complete": results.summarize_status()["complete"]},
        [
            Table("raw", "Mean ratings", build_rows(raw)),
            Table("corrected", "Corrected for each rater's leniency", build_rows(corrected)),
            Table(
                "differences",
                "Differences, after that correction",
                differences,
                "p is two-sided, and not corrected for the number of tests.",
            ),
            Table("reliability", "Agreement between raters", list(_iter_reliability_rows(ratings))),
            Table(
                "checker",
                "The checker against the raters' majority",
                list(_iter_checker_agreement_rows(results, checker)),
                "A checker is blind to what got past it, so it flatters a system it re-ranked.",
            ),
            Table("excluded", "Excluded raters", excluded),
        ],
        [
            Chart(
                measure,
                _TITLES[measure],
                list(ratings_by_system),
                {
                    "raw": list(raw[measure].values()),
                    "corrected": list(corrected[measure].values()),
                },
            )
            for measure in MEASURES
        ],
        provenance={"models": describe_checker(checker)},
        notes=list(_iter_notes(results, rater_count)),
    )


def _estimate_raw_mean(measure: str, ratings: Sequence[Rating]) -> Estimate:
    """Return the mean of `measure` over `ratings`, without the leniency correction.

    Raters who share chats cannot be resampled independently, so the model gives their interval.
    """
    if len({rating.chat for rating in ratings}) < len(ratings):  # raters share chats
        return _clip_to_range(
            measure, fit_measure(measure, ratings, False).estimate_mean(ratings[0].system)
        )
    low, high = _get_range(measure)
    normalized_scores = [(MEASURES[measure](rating) - low) / (high - low) for rating in ratings]
    result = astuple(estimate(normalized_scores, [rating.rater for rating in ratings]))
    return Estimate(*(low + (high - low) * share for share in result if share is not None))


def _get_range(measure: str) -> tuple[int, int]:
    return (1, 5) if measure == "persona" else (0, 1)


def _clip_to_range(measure: str, result: Estimate) -> Estimate:
    return Estimate(
        *(float(np.clip(v, *_get_range(measure))) for v in astuple(result) if v is not None)
    )


def _iter_reliability_rows(ratings: Sequence[Rating]) -> Iterator[Mapping[str, Cell]]:
    answers: dict[str, dict[Hashable, list[int]]] = {m: defaultdict(list) for m in MEASURES}
    for rating in ratings:
        answers["persona"][rating.chat].append(rating.persona_score)
        for reply_index, mark in enumerate(rating.marks):
            for measure, answer in mark._asdict().items():
                answers[measure][rating.chat, reply_index].append(answer)
    for measure, items in answers.items():
        alpha, item_count = compute_alpha(items, ordinal=measure == "persona")
        if item_count:
            yield {"measure": measure, "items": item_count, "Krippendorff's alpha": alpha}


def _iter_checker_agreement_rows(
    results: Results, checker: Checker
) -> Iterator[Mapping[str, Cell]]:
    """Compare `checker` with the majority vote in `results`, per system. Ties are omitted."""
    votes: dict[int, list[list[bool]]] = defaultdict(list)
    for rating in results.included_ratings:
        votes[rating.chat].append([mark.contradicts for mark in rating.marks])
    labels_by_system: dict[str, list[tuple[bool, bool, float]]] = defaultdict(list)
    for chat, chat_votes in votes.items():
        system, dialogue = results.chats[chat]
        verdicts = checker.check_many(list(iter_reply_cases(dialogue)), locate=False)
        for share, verdict in zip(np.mean(chat_votes, 0).tolist(), verdicts, strict=True):
            if share != 0.5:
                labels_by_system[system].append(
                    (share > 0.5, verdict.flagged, verdict.contradiction)
                )
    for system, rows in labels_by_system.items():
        majority, flagged, scores = map(np.array, zip(*rows, strict=True))
        has_both_classes = len(set(majority)) > 1
        yield {
            "system": system,
            "replies": len(rows),
            "raters flag": float(majority.mean()),
            "checker flags": float(flagged.mean()),
            "agreement": float(np.mean(majority == flagged)),
            "kappa": float(cohen_kappa_score(majority, flagged)) if has_both_classes else None,
            "AUC": float(roc_auc_score(majority, scores)) if has_both_classes else None,
        }


def _iter_notes(results: Results, rater_count: int) -> Iterator[str]:
    if results.simulated:
        yield "These ratings include those of simulated raters: programs, not people."
    target_count = sum(results.target_counts.values())
    count = len(results.included_ratings)
    yield f"{count:,} ratings of the {target_count:,} planned, by {rater_count:,} raters."
    yield "Brackets hold 95% intervals, clustered by rater, and by chat where raters share chats."
    yield "A dash means that the ratings are too few, or all equal."
    if rater_count < _MIN_RELIABLE_RATERS:
        yield (
            f"With under {_MIN_RELIABLE_RATERS} raters, "
            "intervals are too narrow and p is too small."
        )
