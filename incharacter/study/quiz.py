"""The qualification quiz. It teaches the two questions that are asked of every reply."""

from collections.abc import Sequence

PERSONA = ("I am a baker.", "I have two cats.", "I have never left Canada.")
ANSWERS = {
    "consistent": "It agrees with a fact",
    "contradicts": "It contradicts a fact",
    "neither": "Neither",
}
QUESTIONS = (
    ("I don't have any pets.", "contradicts"),
    ("I'm up at four most days to get the bread in the oven.", "consistent"),
    ("My sister has a dog.", "neither"),
    ("I loved my year in Japan.", "contradicts"),
)
_MAX_ERRORS = 1


def is_passing(answers: Sequence[str]) -> bool:
    """Return whether `answers`, one for each of `QUESTIONS`, has at most `_MAX_ERRORS` errors."""
    error_count = sum(
        answer != expected for answer, (_, expected) in zip(answers, QUESTIONS, strict=True)
    )
    return error_count <= _MAX_ERRORS
