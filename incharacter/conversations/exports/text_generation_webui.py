"""The chat histories of text-generation-webui."""

import re

from incharacter.conversations.exports.messages import (
    Messages,
    Rows,
    build_conversation_rows,
    build_messages,
    extract_text,
)
from incharacter.conversations.exports.values import JsonObject, get_object
from incharacter.core.errors import InputError

_GREETING_MARKER = "<|BEGIN-VISIBLE-CHAT|>"
_REASONING = re.compile(
    r"<seed:think>.*?(?:</seed:think>|\Z)"
    r"|<\|channel\|>analysis<\|message\|>.*?(?:<\|channel\|>final<\|message\|>|\Z)"
    r"|<\|channel\|>final<\|message\|>|<\|end\|>",
    re.S,
)


def convert_record(record: JsonObject) -> Rows | None:
    """Return the row of a history, or None for any other record."""
    if isinstance(record.get("visible"), list) and "internal" in record:
        entries = record["internal"]  # `visible` is the same text, escaped for HTML.
    elif "data_visible" in record:
        entries = record.get("data")
    else:
        return None
    if not isinstance(entries, list):
        raise InputError(f"the history must be a list, not {type(entries).__name__}")
    return build_conversation_rows("", (m for entry in entries for m in _convert_entry(entry)))


def _convert_entry(entry: object) -> Messages:
    """`entry` is [message, reply], optionally followed by a tool result and metadata."""
    if not isinstance(entry, list) or len(entry) < 2:
        raise InputError("each entry of the history must be a list of a message and its reply")
    is_system = len(entry) > 3 and get_object(entry[3]).get("role") == "system"
    message = "" if entry[0] == _GREETING_MARKER else entry[0]
    reply = build_messages("assistant", _REASONING.sub("", extract_text(entry[1])))
    return build_messages("system" if is_system else "user", message) + reply
