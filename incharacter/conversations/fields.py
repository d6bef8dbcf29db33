"""The field names of chat logs, and access to a row by them."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from incharacter.io.records import Row, normalize_field_name

LATEST_MESSAGE_FIELDS = ("message", "prompt", "question", "input")
"""Beside a `history`, `context` and `user` are metadata."""
MESSAGE_FIELDS = (*LATEST_MESSAGE_FIELDS, "context", "user")
COMPLETION_FIELDS = ("reply", "response", "answer", "output", "completion")
REPLY_FIELDS = (*COMPLETION_FIELDS, "assistant", "bot")
SYSTEM_FIELDS = ("system", "system_prompt", "system_message", "system_instruction", "instructions")
TURN_LIST_FIELDS = ("turns", "messages", "dialogue", "dialog", "conversation", "conversations")
SPEAKER_FIELDS = ("speaker", "role", "agent_id", "from")
TEXT_FIELDS = ("text", "content", "utterance", "message", "value")
CONVERSATION_ID_FIELDS = tuple(
    name + suffix
    for suffix in ("_id", "id", "")
    for name in ("dialogue", "dialog", "conversation", "conv", "chat", "session", "thread")
)
# The usual headers come first, because an error message lists the first three.
TABLE_HEADERS = [
    ("message", "reply"),
    ("speaker", "text"),
    ("question", "answer"),
    *product(MESSAGE_FIELDS, REPLY_FIELDS),
    *product(SPEAKER_FIELDS, TEXT_FIELDS),
]


def normalize_row(row: Mapping[str, Any]) -> Row:
    """Return `row` with its field names in snake case. The functions below expect that form."""
    return {normalize_field_name(name): value for name, value in row.items()}


def find_value(row: Row, names: Iterable[str]) -> Any:
    """Return the value of the first of `names` that is not null in `row`, or else None."""
    return next((row[name] for name in names if row.get(name) is not None), None)


def find_system_prompt(row: Row) -> str | list[Any] | None:
    """Return the first non-empty text or list of `SYSTEM_FIELDS` in `row`, or else None."""
    values = map(row.get, SYSTEM_FIELDS)
    return next((value for value in values if value and isinstance(value, str | list)), None)


def find_id(row: Row, names: Iterable[str] = (*CONVERSATION_ID_FIELDS, "id")) -> str:
    """Return the first non-empty text or integer of `names` in `row`, or else ""."""
    values = map(row.get, names)
    identifier = next((str(v) for v in values if isinstance(v, str | int) and v != ""), "")
    return identifier.encode(errors="backslashreplace").decode()  # SQLite rejects lone surrogates


def is_exchange(row: Row) -> bool:
    """Return whether `row` holds a message with its reply, and not a single turn."""
    names = row.keys()
    return not names & SPEAKER_FIELDS or bool(
        names & MESSAGE_FIELDS and names & REPLY_FIELDS and "role" not in names
    )
