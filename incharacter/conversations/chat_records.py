"""JSON records that each hold a whole conversation, or a reply with its history."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from incharacter.conversations.exports import convert_record
from incharacter.conversations.fields import (
    COMPLETION_FIELDS,
    LATEST_MESSAGE_FIELDS,
    MESSAGE_FIELDS,
    REPLY_FIELDS,
    TURN_LIST_FIELDS,
    find_system_prompt,
    find_value,
    normalize_row,
)
from incharacter.conversations.parlai_logs import is_world_log, parse_world_log
from incharacter.conversations.row_personas import apply_system_prompt, parse_persona_field
from incharacter.conversations.speakers import BotSelector
from incharacter.conversations.turn_lists import parse_turn_list
from incharacter.core import limits
from incharacter.core.dialogue import Dialogue, Persona, Turn
from incharacter.core.errors import InputError
from incharacter.core.messages import PROMPT_ROLES, get_content_text, parse_history
from incharacter.core.validation import require_list, require_text
from incharacter.io.lines import ErrorHandler
from incharacter.io.records import Row, get_field, require_format

SAVED_FORMAT = 1
"""The format number of the chats that the terminal saves and a study exports."""
_PROXY_RECORD_FIELDS = {"format", "outcome", "sent"}


class ChatRecord(NamedTuple):
    """The `dialogue` of a record, whose normalised fields are `row`."""

    row: Row
    dialogue: Dialogue
    is_request: bool = False
    """Whether only the last turn can be the record's own reply."""
    has_reply_field: bool = False
    """Whether the last reply is in a field of its own, so that an `id` may name only that."""


def parse_export(
    record: Row, selector: BotSelector, on_error: ErrorHandler | None = None
) -> list[ChatRecord] | None:
    """Return the chats of `record`, or None if it is no gateway's log or application's export.

    `on_error` receives the error of each unreadable call in a record of several.
    """
    if (converted_rows := convert_record(record, on_error)) is None:
        return None
    chats, prompt_fields = [], {"system": find_system_prompt(normalize_row(record))}
    for row in converted_rows:
        persona = parse_persona_field(row.get("persona"), row.get("name"))
        has_prompt = any(message["role"] == "system" for message in row["messages"])
        fields = {} if has_prompt else prompt_fields
        dialogue = parse_turn_list(row["messages"], fields, persona, selector)
        chats.append(ChatRecord(row, dialogue, row["is_request"]))
    return chats


def parse_chat_record(row: Row, selector: BotSelector) -> ChatRecord:
    """Return the chat in `row`, whose field names are normalised."""
    if is_world_log(row):
        return ChatRecord(row, parse_world_log(row))
    if type(row.get("format")) is int and row.keys() >= {"persona", "messages"}:
        require_format(row["format"], SAVED_FORMAT, "this saved chat")
    persona = parse_row_persona(row)
    list_name = next((name for name in TURN_LIST_FIELDS if isinstance(row.get(name), list)), None)
    if list_name is not None:
        dialogue = parse_turn_list(row[list_name], row, persona, selector)
        return _add_completion(row, dialogue, is_request=list_name == "messages")
    if (reply := find_value(row, REPLY_FIELDS)) is not None:
        dialogue = _append_reply(parse_history_fields(row, persona), require_text(reply, "reply"))
        return ChatRecord(row, dialogue, row.keys() >= _PROXY_RECORD_FIELDS, has_reply_field=True)
    if (turns := find_value(row, TURN_LIST_FIELDS)) is not None:
        raise InputError(f"the turns must be a list, not {type(turns).__name__}")
    if row.keys() & {"history", "message", "persona"}:
        raise InputError('the field "reply" is missing')
    raise InputError('a row needs "message" and "reply", or "turns", or "messages"')


def parse_row_persona(row: Row) -> Persona:
    """Return the `persona` of `row`. Without one, its `name` may be a title, and is ignored."""
    name = row.get("name") if row.get("persona") else None
    return parse_persona_field(row.get("persona"), name if isinstance(name, str) else None)


def get_system_name(row: Row) -> str:
    """Return the `system` of `row` if it is beside a persona, and so is not a system prompt."""
    has_persona = row.get("persona") or row.get("personas")
    return row["system"] if has_persona and isinstance(row.get("system"), str) else ""


def _add_completion(row: Row, dialogue: Dialogue, is_request: bool) -> ChatRecord:
    """Return the record of `dialogue`, with the reply that `row` may have in a separate field."""
    reply = find_value(row, COMPLETION_FIELDS)
    is_unanswered = not dialogue.turns or dialogue.turns[-1].speaker == "partner"
    if isinstance(reply, Mapping) and "content" in reply:
        reply = get_content_text(reply["content"])
    if reply is None:  # a null `response` is a request that failed
        return ChatRecord(row, dialogue, is_request and is_unanswered and "response" in row)
    if not (isinstance(reply, str) or is_unanswered):  # a label, such as the index of an answer
        return ChatRecord(row, dialogue)
    if dialogue.turns[-1:] != (Turn("bot", require_text(reply, "reply")),):
        dialogue = _append_reply(dialogue, reply)
    return ChatRecord(row, dialogue, is_request, has_reply_field=True)


def _append_reply(dialogue: Dialogue, reply: str) -> Dialogue:
    return replace(dialogue, turns=(*dialogue.turns, Turn("bot", reply)), named_roles=True)


def parse_history_fields(row: Row, persona: Persona) -> Dialogue:
    """Return the turns that precede the reply of `row`: its `history`, then its `message`."""
    items: list[Any]
    if row.get("history") is not None:
        items = list(require_list(row["history"], "history", limits.HISTORY_TURNS))
        message = find_value(row, LATEST_MESSAGE_FIELDS)
        if message and parse_history(items[-1:]) != parse_history([message]):
            items.append(message)
    elif find_value(row, MESSAGE_FIELDS) is None and not row.keys() & REPLY_FIELDS[1:]:
        items = []
    else:
        message = get_field(row, *MESSAGE_FIELDS)
        items = message if isinstance(message, list) else [require_text(message, "message")]
    prompts = [
        item
        for item in items
        if isinstance(item, Mapping) and str(item.get("role")).strip().lower() in PROMPT_ROLES
    ]
    return apply_system_prompt(Dialogue(parse_history(items), persona), prompts, row)
