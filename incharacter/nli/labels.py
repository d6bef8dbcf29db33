"""The three NLI classes. Checkpoints order and spell them differently, so they are read by name."""

from collections.abc import Sequence

from incharacter.core.errors import ModelError

LABELS = ("entailment", "neutral", "contradiction")
ENTAILMENT, NEUTRAL, CONTRADICTION = range(3)


def _get_stems(names: Sequence[str]) -> list[str]:
    return [name.strip().lower()[:6] for name in names]


def has_nli_labels(names: Sequence[str]) -> bool:
    """Return whether `names` are the three NLI classes, in any order or inflection."""
    return sorted(_get_stems(names)) == sorted(_get_stems(LABELS))


def get_label_columns(names: Sequence[str], model_name: str) -> list[int]:
    """Return the index in `names` of each of LABELS.

    Raise a ModelError that mentions `model_name` if `names` are not NLI labels.
    """
    if not has_nli_labels(names):
        raise ModelError(
            f"Can't read the labels of {model_name}: they are {', '.join(names) or 'not named'}. "
            f"Use an NLI model, or set id2label in its config.json to {', '.join(LABELS)}, in "
            "the order that it was trained on."
        )
    return [_get_stems(names).index(stem) for stem in _get_stems(LABELS)]
