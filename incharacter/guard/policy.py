"""The guard's settings, and the result that it gives for one reply."""

from dataclasses import dataclass
from enum import StrEnum

from incharacter.core.dialogue import Verdict

DEFAULT_FALLBACK = "Sorry, I have no good answer to that. Could you put it another way?"


@dataclass(frozen=True)
class GuardPolicy:
    """How a guard responds to a flagged reply."""

    retries: int = 2
    """The maximum number of new replies to request for a flagged one."""
    report_only: bool = False
    """Whether flagged replies are only reported, and pass unchanged."""
    hold: bool = False
    """Whether a stream is held until the whole reply is checked."""
    fallback: str = DEFAULT_FALLBACK
    """The last resort, if too little of a reply is left without its flagged sentences."""


class Outcome(StrEnum):
    """What happened to a reply, from the mildest to the strongest."""

    PASSED = "passed"
    TRIMMED = "trimmed"
    UNCHECKED = "unchecked"
    FLAGGED = "flagged"
    RETRIED = "retried"
    REPLACED = "replaced"


@dataclass(frozen=True)
class GuardResult:
    """The text to send in place of the reply `original`."""

    text: str
    outcome: Outcome
    reason: str | None
    """Why the reply is unchecked, was trimmed, or passed although it was flagged."""
    original: str
    verdict: Verdict
    """The checker's verdict on `original`."""
    retry_count: int = 0


def add_unchecked_reason(
    outcome: Outcome, reason: str | None, unchecked_reason: str | None
) -> tuple[Outcome, str | None]:
    """Return `outcome` and `reason`, changed to report the sent text's `unchecked_reason`.

    An outcome that implies a consistent reply becomes `UNCHECKED`. Any other keeps its value.
    """
    if unchecked_reason is None:
        return outcome, reason
    if outcome in (Outcome.PASSED, Outcome.TRIMMED):
        return Outcome.UNCHECKED, "; ".join(filter(None, (unchecked_reason, reason)))
    return outcome, "; ".join(filter(None, (reason, f"unchecked: {unchecked_reason}")))
