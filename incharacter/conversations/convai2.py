"""ConvAI2 and PersonaChat, in ParlAI's numbered-line format."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from incharacter.conversations.parlai_text import (
    BOT_PERSONA,
    PARTNER_PERSONA,
    SILENCE,
    unescape_field,
)
from incharacter.core.dialogue import Dialogue, Turn
from incharacter.core.errors import InputError
from incharacter.io.lines import ErrorHandler, NumberedLines, annotate_error_location, read_lines
from incharacter.personas.parser import parse_persona


@dataclass
class Episode:
    """One ConvAI2 dialogue, with its personas, candidates and first line number."""

    facts: list[str] = field(default_factory=list)
    partner_facts: list[str] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    candidates: list[tuple[str, ...]] = field(default_factory=list)
    """One tuple for each of the bot's turns. It is empty where the file lists none."""
    line: int = field(default=1, compare=False)

    def to_dialogue(self) -> Dialogue:
        """Return the episode as a `Dialogue`, with both personas parsed."""
        personas = parse_persona(self.facts), parse_persona(self.partner_facts)
        return Dialogue(tuple(self.turns), *personas, named_roles=False)


def read_episodes(path: Path, on_error: ErrorHandler | None = None) -> Iterator[Episode]:
    """Yield the episodes in `path`. `on_error`, if set, receives invalid lines' errors."""
    return parse_episodes(path, read_lines(path, on_error), on_error)


def parse_episodes(
    path: Path, lines: NumberedLines, on_error: ErrorHandler | None
) -> Iterator[Episode]:
    """Yield the episodes in `lines`, which are from `path`, as `read_episodes` does."""
    episode, previous_counter = Episode(), 0
    for line_number, line in lines:
        if not line.strip():
            continue
        with annotate_error_location(path, line_number, on_error):
            counter, _, content = line.lstrip().partition(" ")
            if not counter.isdecimal() or len(counter) > 9:
                raise InputError("a ConvAI2 line starts with its number and a space")
            if int(counter) <= previous_counter:
                yield episode
                episode = Episode(line=line_number)
            previous_counter = int(counter)
            _add_line(episode, content.strip(" "))
    if previous_counter:
        yield episode


def _add_line(episode: Episode, line: str) -> None:
    for prefix, facts in ((BOT_PERSONA, episode.facts), (PARTNER_PERSONA, episode.partner_facts)):
        if line.lower().startswith(prefix):
            facts.append(unescape_field(line[len(prefix) :].partition("\t")[0]))
            return
    message, reply, _, candidates_field, *_ = [*line.split("\t"), "", "", ""]
    reply = unescape_field(reply)
    if not reply:
        raise InputError("expected a message, a tab and a reply")
    candidates = (
        tuple(map(unescape_field, candidates_field.split("|"))) if candidates_field.strip() else ()
    )
    if candidates and reply not in candidates:
        raise InputError("the reply is not among the candidates. The line may be truncated.")
    if message.strip() != SILENCE:
        episode.turns.append(Turn("partner", unescape_field(message)))
    episode.turns.append(Turn("bot", reply))
    episode.candidates.append(candidates)
