"""The interface of a source of candidate replies."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from incharacter.core.dialogue import Persona, Source, Turn


class Proposal(NamedTuple):
    """A candidate reply, before ranking."""

    text: str
    scoring_text: str
    """The text that the ranker scores: `text` without prefixes or follow-up questions."""
    source: Source
    bonus: float = 0.0
    """Added to the ranker's score: the source's estimate of relevance to the message."""
    is_certain: bool = False
    """Whether it fits the message so surely that no generator need be asked."""
    is_accepted: bool = False
    """Whether the guard accepted it, so that neither a flag nor a low score excludes it."""


class CandidateSource(Protocol):
    """A source of candidate replies."""

    def propose(self, persona: Persona, history: Sequence[Turn]) -> list[Proposal]:
        """Return candidate replies for `persona` and `history`."""
