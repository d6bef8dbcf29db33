"""Explain why a reply was chosen, for the terminal's `/why` and for the web chat."""

from collections.abc import Sequence

from incharacter.agents.safe import choose_safe_reply
from incharacter.core.dialogue import Candidate, Reply, Turn


def get_outcome(candidate: Candidate, reply: Reply) -> str:
    """Return the display label of `candidate` in the turn that gave `reply`, or "" if none."""
    if candidate == reply.chosen:
        return "said"
    if candidate.flagged:
        return "blocked"
    return "no fit" if candidate.score < reply.min_score else ""


def describe_choice(reply: Reply) -> str:
    """Return a sentence that names the source of `reply`, or the reason for its fallback."""
    if reply.source == "care":
        return "A fixed reply, for someone who may be in distress or asks if this is a real person."
    if not reply.fallback:
        return f"The reply came from the {reply.source}."
    if reply.blocked:
        return "A safe reply: every candidate that fits contradicts the persona or an earlier turn."
    if reply.candidates:
        min_score = reply.min_score
        return f"A safe reply: nothing fits the message. The minimum score is {min_score:.2f}."
    return "A safe reply: the message was empty, or nothing was left to say to it."


def get_reply_without_reranking(reply: Reply, history: Sequence[Turn]) -> str:
    """Return the text that the turn of `reply`, after `history`, would have without a checker."""
    if reply.source == "care":
        return reply.text
    eligible_texts = (
        candidate.text for candidate in reply.candidates if candidate.score >= reply.min_score
    )
    return next(eligible_texts, None) or choose_safe_reply(history)
