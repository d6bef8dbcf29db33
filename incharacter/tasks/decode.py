"""DECODE (Nie et al. 2021): dialogues whose last turn may contradict its speaker."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from incharacter.core import limits
from incharacter.core.dialogue import Turn
from incharacter.core.errors import InputError
from incharacter.core.validation import require_list, require_text
from incharacter.io.json_rows import read_json_rows
from incharacter.io.records import Row, get_field


@dataclass(frozen=True)
class DecodeExample:
    """A dialogue's last turn, the turns before it, and whether it contradicts its speaker."""

    history: tuple[Turn, ...]
    """The speaker of the last turn is labelled "bot"."""
    reply: str
    contradicts: bool


def read_decode(path: Path) -> Iterator[DecodeExample]:
    """Yield an example for each row of the DECODE file `path`."""
    return read_json_rows(path, _parse_example)


def _parse_example(row: Row) -> DecodeExample:
    items = require_list(get_field(row, "turns"), "turns", limits.HISTORY_TURNS)
    if not items or not all(isinstance(item, dict) for item in items):
        raise InputError('"turns" must list objects with "text" and "agent_id"')
    if not isinstance(contradicts := get_field(row, "is_contradiction"), bool):
        raise InputError(f'"is_contradiction" must be true or false, not {contradicts!r}')
    bot_id = get_field(items[-1], "agent_id")
    *history, reply = (
        Turn(
            "bot" if get_field(item, "agent_id") == bot_id else "partner",
            require_text(get_field(item, "text"), "a turn's text"),
        )
        for item in items
    )
    return DecodeExample(tuple(history), reply.text, contradicts)
