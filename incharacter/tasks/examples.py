"""The example types that the data set readers return."""

from collections.abc import Iterator
from dataclasses import dataclass

from incharacter.conversations.convai2 import Episode
from incharacter.core.dialogue import Persona, Turn
from incharacter.personas.parser import parse_persona


@dataclass(frozen=True)
class RankingExample:
    """A dialogue context, its candidate replies and the gold reply among them."""

    persona: Persona
    history: tuple[Turn, ...]
    candidates: tuple[str, ...]
    gold: str
    contradicting: frozenset[str] = frozenset()
    entailed: frozenset[str] = frozenset()
    """Candidates that the persona entails, not counting the gold reply."""


@dataclass(frozen=True)
class LabelledPair:
    """An NLI premise and hypothesis, with their label and dialogue context."""

    premise: str
    hypothesis: str
    label: str | None
    """One of the three NLI labels, "consistent" for either of the first two, or None if unknown."""
    message: str = ""
    """The partner's message that precedes the hypothesis."""
    premise_message: str = ""
    kind: str = ""
    name: str = ""
    """The character who says the hypothesis."""
    premise_source: str = ""
    """Either "profile" or "turn", or empty if the premise could be both."""
    context: str = ""
    """The words that precede the hypothesis in its turn."""
    premise_context: str = ""
    update: str = ""
    """A statement between the premise and the hypothesis, which may change the premise's fact."""
    update_message: str = ""


def iter_ranking_examples(episode: Episode) -> Iterator[RankingExample]:
    """Yield a ranking example for each bot turn of `episode`."""
    persona = parse_persona(episode.facts)
    reply_indices = [index for index, turn in enumerate(episode.turns) if turn.speaker == "bot"]
    for index, candidates in zip(reply_indices, episode.candidates, strict=True):
        history = tuple(episode.turns[:index])
        yield RankingExample(persona, history, candidates, episode.turns[index].text)
