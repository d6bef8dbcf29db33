"""Estimate statistical power by running the analysis on simulated ratings with a known effect."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit, logit

from incharacter.core.progress import track_progress
from incharacter.reporting.report import Cell, Report, Table
from incharacter.reporting.uncertainty import estimate
from incharacter.study.raters import Mark
from incharacter.study.report import fit_measure
from incharacter.study.results import Rater, Rating

_LENIENCY_SD, _CHAT_NOISE_SD = 0.8, 0.5  # standard deviations, in log-odds
_SYSTEMS = ("changed", "baseline")


def simulate_ratings(
    rates: tuple[float, float],
    rater_count: int,
    chats_per_rater: int,
    turn_count: int,
    rng: np.random.Generator,
) -> list[Rating]:
    """Draw ratings from `rng` for `rater_count` raters with `chats_per_rater` chats each.

    A chat has `turn_count` replies. `rates` holds each system's contradiction rate for a rater of
    median leniency.
    """
    ratings: list[Rating] = []
    for rater_index, leniency in enumerate(rng.normal(0, _LENIENCY_SD, rater_count)):
        rater = Rater(str(rater_index), "simulated", None, None, None, None)
        for system_index in (np.arange(chats_per_rater) + rater_index) % 2:
            rate = expit(logit(rates[system_index]) + leniency + rng.normal(0, _CHAT_NOISE_SD))
            marks = tuple(
                Mark(False, bool(contradicts)) for contradicts in rng.random(turn_count) < rate
            )
            ratings.append(Rating(rater, len(ratings), _SYSTEMS[system_index], 3, marks))
    return ratings


def compute_true_difference(rates: tuple[float, float]) -> float:
    """Return the difference between the two `rates`, averaged over rater and chat effects."""
    points, weights = np.polynomial.hermite_e.hermegauss(40)
    offsets = points * np.hypot(_LENIENCY_SD, _CHAT_NOISE_SD)
    changed, baseline = (
        np.average(expit(logit(rate) + offsets), weights=weights) for rate in rates
    )
    return float(changed - baseline)


def build_power_report(
    rates: tuple[float, float],
    rater_count: int,
    chats_per_rater: int,
    turn_count: int,
    study_count: int,
    seed: int,
) -> Report:
    """Report the power and false positive rate over `study_count` studies, drawn with `seed`.

    `rates`, `rater_count`, `chats_per_rater` and `turn_count` are passed to `simulate_ratings`.
    """
    rng = np.random.default_rng(seed)
    rows: list[Mapping[str, Cell]] = []
    figures = {}
    for key, true_rates in {"power": rates, "false_positives": (rates[1], rates[1])}.items():
        true_difference = compute_true_difference(true_rates)
        tests = [
            fit_measure(
                "contradicts",
                simulate_ratings(true_rates, rater_count, chats_per_rater, turn_count, rng),
            ).estimate_difference(*_SYSTEMS)
            for _ in track_progress(range(study_count), "Simulating")
        ]
        rejection_rate = estimate([p is not None and p < 0.05 for _, p in tests])
        covered = [
            e.low is not None and e.high is not None and e.low <= true_difference <= e.high
            for e, _ in tests
        ]
        figures[key] = rejection_rate.value
        rows.append(
            {
                "planted": true_difference,
                "mean estimate": float(np.mean([e.value for e, _ in tests])),
                "interval holds it": estimate(covered),
                "p under .05": rejection_rate,
            }
        )
    return Report(
        "Power, with simulated raters",
        figures,
        [Table("studies", "Difference in the share of replies that contradict", rows)],
        provenance={"seed": seed},
        notes=[
            f"{study_count:,} studies a row, each of {rater_count:,} simulated raters "
            f"with {chats_per_rater} chats."
        ],
    )
