"""Fit a checker's probabilities and threshold to labelled replies."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression, QuantileRegressor
from sklearn.metrics import roc_curve

from incharacter.core.errors import InputError
from incharacter.nli.calibration import Calibration, compute_log_length
from incharacter.nli.checker import Checker
from incharacter.tasks.cases import LabelledCase, score_cases
from incharacter.zoo.registry import CARD_FILE, SPEC_FILE

_MAX_SHORT_PASSAGES = 3
_EPSILON = 1e-9
_MIN_ROWS_TO_RESCALE = 20  # rows of each label


def fit_calibration(
    scores: np.ndarray,
    contradicts: np.ndarray,
    false_alarms: float,
    initial: Calibration,
    passage_counts: np.ndarray | None = None,
) -> Calibration:
    """Fit Platt scaling and thresholds to `scores` and their boolean labels `contradicts`.

    `scores` were computed under `initial`, whose scaling is kept if there are too few rows to refit
    it. The threshold is conformal: a new consistent reply from the same distribution is flagged
    with a probability of at most `false_alarms`. Given each reply's `passage_counts`, a length
    penalty is fitted too, so that this probability does not grow with the length.
    """
    consistent_count = int((~contradicts).sum())
    max_false_positives = int(false_alarms * (consistent_count + 1) + _EPSILON) - 1
    if max_false_positives < 0:
        raise InputError(
            f"{consistent_count} consistent rows are too few to guarantee a false-positive rate of "
            f"{false_alarms:.1%}. Give at least {int(np.ceil(1 / false_alarms)) - 1}, or raise "
            "`false_alarms`."
        )
    # A reply with no premises scores 0 under any scaling.
    has_premises = scores > 0
    log_odds = logit(scores.clip(_EPSILON, 1 - _EPSILON))
    length_penalty = 0.0
    if passage_counts is not None:
        log_counts = compute_log_length(passage_counts)
        is_sample = has_premises & ~contradicts
        growth = _fit_quantile_slope(log_counts[is_sample], log_odds[is_sample], 1 - false_alarms)
        length_penalty = max(growth, -initial.length_penalty)
        log_odds = log_odds - length_penalty * log_counts * has_premises
    slope, intercept = 1.0, 0.0
    if np.bincount(contradicts[has_premises], minlength=2).min() >= _MIN_ROWS_TO_RESCALE:
        regression = LogisticRegression().fit(
            log_odds[has_premises, None], contradicts[has_premises]
        )
        slope, intercept = float(regression.coef_[0, 0]), float(regression.intercept_[0])
    if slope <= 0:
        raise InputError(
            "the rows marked as contradictions score lower than the consistent ones. "
            "Check the labels."
        )
    max_unflagged_log_odds = np.sort(log_odds[~contradicts])[::-1][
        min(max_false_positives, consistent_count - 1)
    ]
    threshold = float(expit(slope * (max_unflagged_log_odds + 1e-4) + intercept))
    balanced = threshold
    if contradicts.any():
        false_positive_rates, recalls, thresholds = roc_curve(
            contradicts, expit(slope * log_odds + intercept)
        )
        balanced = float(min(thresholds[(recalls - false_positive_rates).argmax()], 1))
    return Calibration(
        initial.slope * slope,
        initial.intercept * slope + intercept,
        threshold,
        balanced,
        (initial.length_penalty + length_penalty) * slope,
        is_fitted=True,
    )


def _fit_quantile_slope(log_counts: np.ndarray, log_odds: np.ndarray, quantile: float) -> float:
    """Return the slope of the `quantile` of `log_odds`, or 0 if too few lengths differ."""
    is_long = log_counts > np.log(_MAX_SHORT_PASSAGES)
    if min(is_long.sum(), (~is_long).sum()) < 1 / (1 - quantile):
        return 0.0
    regression = QuantileRegressor(quantile=quantile, alpha=0).fit(log_counts[:, None], log_odds)
    return float(regression.coef_[0])


def calibrate_checker(
    checker: Checker, cases: Sequence[LabelledCase], false_alarms: float, output_directory: Path
) -> dict[str, float | None]:
    """Calibrate `checker` on `cases`, save it to `output_directory` and return its metrics.

    `false_alarms` is the maximum false-positive rate.
    """
    contradicts = np.array([case.contradicts for case in cases], bool)
    scores = score_cases(checker, cases)
    passage_counts = np.array([checker.count_passages(labelled.case) for labelled in cases])
    checker.calibration = fit_calibration(
        scores, contradicts, false_alarms, checker.calibration, passage_counts
    )
    flagged = score_cases(checker, cases) >= checker.calibration.threshold
    spec = checker.nli.spec
    if spec.directory and spec.directory.resolve() != output_directory.resolve():
        ignored_files = shutil.ignore_patterns(SPEC_FILE, CARD_FILE)
        shutil.copytree(
            spec.directory,
            output_directory,
            ignore=ignored_files,
            dirs_exist_ok=True,
            copy_function=shutil.copyfile,
        )
    spec.replace_settings(calibration=checker.calibration.to_settings()).save(output_directory)
    return {
        "rows": len(cases),
        "threshold": checker.calibration.threshold,
        "balanced_threshold": checker.calibration.balanced,
        "false_alarms": float(flagged[~contradicts].mean()),
        "recall": float(flagged[contradicts].mean()) if contradicts.any() else None,
    }
