"""The frozen data types that the packages exchange."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

type Speaker = Literal["bot", "partner"]
type Status = Literal["consistent", "contradiction", "unchecked"]
type Source = Literal["persona", "bank", "generator", "care", "safe"]


class Claim(NamedTuple):
    """A persona sentence as the bot says it."""

    text: str
    """The sentence in the first person, with normalised spelling."""
    fact: str
    """The persona fact that the sentence comes from, as given."""
    is_speakable: bool = True
    """False for a sentence that is not in the bot's voice, such as an instruction."""
    is_certain: bool = True
    """Whether `text` is speakable and certainly correct, so that it can be sent as a reply."""


class ProfileSentence(NamedTuple):
    """A persona sentence as its author wrote it."""

    text: str
    context: str = ""
    """The heading and the preceding words, which resolve the sentence's references."""


class Omission(NamedTuple):
    """A part of a persona's source that is not a fact."""

    text: str
    reason: str


@dataclass(frozen=True)
class Persona:
    """The character that the bot plays. `personas.parser.parse_persona` builds one."""

    facts: tuple[str, ...] = ()
    """The facts as their author wrote them, in any grammatical person."""
    name: str = ""
    """The character's name, if it is known."""
    sentences: tuple[ProfileSentence, ...] = field(default=(), repr=False)
    """The facts as the checker reads them."""
    claims: tuple[Claim, ...] = field(default=(), compare=False, repr=False)
    """The facts as the bot says them."""
    omissions: tuple[Omission, ...] = field(default=(), compare=False, repr=False)

    def has_sentence(self, text: str) -> bool:
        """Return whether `text` is one of the facts, or a part of one."""
        return any(text in fact for fact in self.facts)


@dataclass(frozen=True)
class Turn:
    """One speaker's message."""

    speaker: Speaker
    text: str
    states: str = ""
    """The facts that the turn states about its speaker, if a data set records them."""


def get_speaker_texts(speaker: Speaker, history: Sequence[Turn]) -> list[str]:
    """Return the text of each non-empty turn of `speaker` in `history`."""
    return [turn.text for turn in history if turn.speaker == speaker and turn.text.strip()]


def get_last_message(history: Sequence[Turn]) -> str:
    """Return the text of the last turn of `history` if it is the partner's, or else ""."""
    return history[-1].text if history and history[-1].speaker == "partner" else ""


@dataclass(frozen=True)
class Dialogue:
    """A recorded conversation, with the personas that are known."""

    turns: tuple[Turn, ...]
    persona: Persona = Persona()
    partner_persona: Persona = Persona()
    named_roles: bool = field(default=True, compare=False)
    """False if the speakers are only numbered, so that either can be the bot."""
    is_persona_from_prompt: bool = field(default=False, compare=False)
    """Whether `persona` was read from a system prompt, so that a default persona applies too."""

    def swap_speakers(self) -> Dialogue:
        """Return the same conversation with the partner as the bot."""
        turns = (
            replace(turn, speaker="partner" if turn.speaker == "bot" else "bot")
            for turn in self.turns
        )
        return Dialogue(tuple(turns), self.partner_persona, self.persona)


class Continuation(NamedTuple):
    """A reply, and the turns that precede it."""

    history: Sequence[Turn]
    reply: str


@dataclass(frozen=True)
class MultipleChoiceQuestion:
    """A dialogue, and the options for its next turn."""

    history: Sequence[Turn]
    options: Sequence[str]


@dataclass(frozen=True)
class Verdict:
    """Whether a reply contradicts the persona or the bot's earlier turns."""

    contradiction: float
    flagged: bool
    evidence: str | None = None
    """The contradicted sentence of the persona or of an earlier turn. None unless flagged."""
    sentence: str | None = None
    """The part of the reply that contradicts `evidence`. None unless flagged."""
    confidence: float = 0.0
    """For re-ranking: the highest contradiction over pairs where that is the likeliest class."""
    reason: str | None = None
    """Why the reply could not be checked. None unless `status` is "unchecked"."""

    @property
    def status(self) -> Status:
        if self.flagged:
            return "contradiction"
        return "unchecked" if self.reason else "consistent"


@dataclass(frozen=True)
class Candidate:
    """A possible reply, with its scores."""

    text: str
    score: float
    index: int
    """The candidate's index in the list that was ranked."""
    penalty: float = 0.0
    verdict: Verdict | None = None
    """None if the candidate could not rank first, and so was not checked."""

    @property
    def final_score(self) -> float:
        return self.score - self.penalty

    @property
    def flagged(self) -> bool:
        return self.verdict is not None and self.verdict.flagged


@dataclass(frozen=True)
class Reply:
    """The bot's turn, with the candidates that it was chosen from."""

    text: str
    source: Source
    candidates: tuple[Candidate, ...] = ()
    """The highest-scoring candidates, in the ranker's order."""
    chosen: Candidate | None = None
    min_score: float = -math.inf
    """The score below which a candidate does not fit the message."""

    @property
    def fallback(self) -> bool:
        return self.source == "safe"

    @property
    def blocked(self) -> tuple[Candidate, ...]:
        return tuple(c for c in self.candidates if c.flagged and c != self.chosen)
