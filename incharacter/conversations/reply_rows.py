"""The rows of `check` and `rank`, each of which is about one reply."""

from dataclasses import replace

from incharacter.conversations.chat_records import (
    parse_chat_record,
    parse_export,
    parse_history_fields,
)
from incharacter.conversations.exports import convert_record
from incharacter.conversations.fields import SYSTEM_FIELDS, normalize_row
from incharacter.conversations.row_personas import apply_persona, parse_persona_field
from incharacter.conversations.speakers import BotSelector
from incharacter.core.dialogue import Dialogue, Persona, Turn
from incharacter.core.validation import require_text
from incharacter.io.records import Row, get_field
from incharacter.personas.parser import parse_persona

_CONTEXT_FIELDS = ("persona", "name", "history", "message", "messages", *SYSTEM_FIELDS)


def parse_context_row(record: Row, default_persona: Persona, selector: BotSelector) -> Dialogue:
    """Return the persona and the turns that precede the reply of `record`.

    Its other fields are the user's own, and are not read.
    """
    row = normalize_row(record)
    row = {name: row[name] for name in _CONTEXT_FIELDS if row.get(name) is not None}
    if isinstance(row.get("messages"), list):
        dialogue = (parse_export(row, selector) or [parse_chat_record(row, selector)])[0].dialogue
    else:
        dialogue = parse_history_fields(
            row, parse_persona_field(row.get("persona"), row.get("name"))
        )
    return _complete_persona(dialogue, row, default_persona)


def parse_reply_row(record: Row, default_persona: Persona, selector: BotSelector) -> Dialogue:
    """Return the dialogue of `record`. Its last turn is the `reply`, or else the last message."""
    row = normalize_row(record)
    has_messages = isinstance(row.get("messages"), list)
    if has_messages and not isinstance(row.get("reply"), str):
        chats = parse_export(record, selector) or [parse_chat_record(row, selector)]
        dialogue = chats[0].dialogue
        if dialogue.turns and dialogue.turns[-1].speaker == "bot":
            return _complete_persona(dialogue, row, default_persona)
    reply = Turn("bot", require_text(get_field(row, "reply"), "reply"))
    dialogue = parse_context_row(row, default_persona, selector)
    if has_messages and dialogue.turns[-1:] == (reply,):
        return dialogue
    return replace(dialogue, turns=(*dialogue.turns, reply))


def is_reply_row(record: Row) -> bool:
    """Return whether `record` has a `reply`, or OpenAI `messages` that are one conversation."""
    row = normalize_row(record)
    messages = row["messages"] if isinstance(row.get("messages"), list) else []
    has_roles = any(isinstance(message, dict) and "role" in message for message in messages)
    if "reply" in row or not has_roles:
        return "reply" in row
    converted_rows = convert_record(record)
    return converted_rows is None or len(converted_rows) == 1


def _complete_persona(dialogue: Dialogue, row: Row, default_persona: Persona) -> Dialogue:
    """Return `dialogue` under the `name` of `row`, with `default_persona` unless it has its own."""
    if row.get("persona") is None or row["persona"]:  # an empty `persona` disables the default
        dialogue = apply_persona(dialogue, default_persona)
    return replace(dialogue, persona=parse_persona(dialogue.persona, row.get("name")))
