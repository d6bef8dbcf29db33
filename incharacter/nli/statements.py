"""The statements that an NLI model compares, and the interface of a model's input format."""

from typing import NamedTuple, Protocol

from incharacter.core.dialogue import Persona


class Statement(NamedTuple):
    """A persona sentence, or a passage of a bot turn."""

    text: str
    message: str = ""
    """The partner's words that the text answers: "Nope." has no meaning without its question."""
    context: str = ""
    """The words that precede the text in its own turn or persona."""
    is_profile: bool = False
    fact: str = ""
    """The persona fact as given, if `text` is a rewrite of it."""
    update: Statement | None = None
    """For a premise: another statement, which may change or qualify the premise's fact."""


type Pair = tuple[Statement, Statement]
"""A premise and a hypothesis."""


class InputFormat(Protocol):
    """Splits and renders text as one generation of NLI models was trained to read it."""

    @property
    def reads_updates(self) -> bool:
        """Whether `render_pair` shows a premise's `update`."""

    def split_persona(self, persona: Persona) -> tuple[Statement, ...]:
        """Return the premises of `persona`."""

    def split_turn(self, text: str, message: str, context: str = "") -> tuple[Statement, ...]:
        """Return the passages of `text`, which answers `message` and follows `context`."""

    def render_pair(self, pair: Pair, name: str) -> tuple[str, str]:
        """Return the NLI model's input for `pair`, whose speaker is the character `name`."""

    def render_for_gate(self, statement: Statement) -> str:
        """Return the gate's input for `statement`."""
