"""Convert any provider's messages to OpenAI messages with text content."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from incharacter.conversations.exports.values import (
    JsonObject,
    get_first,
    get_object,
    get_string,
    require_object,
    require_objects,
)
from incharacter.core.errors import InputError
from incharacter.core.messages import NON_DIALOGUE_ROLES, PROMPT_ROLES
from incharacter.core.text import strip_think_block
from incharacter.core.validation import require_text

type Messages = list[dict[str, str]]
type Rows = list[dict[str, Any]]

_ROLES = {
    **dict.fromkeys(PROMPT_ROLES, "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "model", "ai", "bot"), "assistant"),
}
_TEXT_PART_TYPES = ("text", "input_text", "output_text")
_CONTENT_FIELDS = ("content", "parts", "content_parts")
_NON_TEXT_FIELDS = (
    *("tool_calls", "function_call", "refusal", "audio", "images"),
    *("reasoning", "reasoning_content"),
)
_NON_TEXT_ITEM_TYPE = re.compile(
    r"reasoning|thinking|call|tool|mcp_|program|reference|compaction|image|file|audio"
)
_REDACTED = re.compile(
    r"redacted-by-litellm|[\[<]redacted[\]>]|<truncated due to size exceeding limit>", re.I
)
_TRUNCATED = re.compile(r"\(litellm_truncated skipped \d+ chars|\.\.\.truncated by litellm")


def extract_text(content: object) -> str:
    """Return the text of `content`, a string or a list of parts, without reasoning or tools."""
    if not isinstance(content, list):
        return require_text("" if content is None else content, "a message's content")
    pieces: list[str] = []
    for text in filter(None, map(_extract_part_text, content)):
        # Citations and streaming split one sentence over several parts.
        is_continuation = not pieces or pieces[-1][-1].isspace() or text[0] in " \n.,;:!?"
        pieces.append(text if is_continuation else "\n" + text)
    return "".join(pieces)


def _extract_part_text(value: object) -> str:
    if isinstance(value, str):
        return value
    part = require_object(value, "a message's part")
    text = part.get("text", part.get("content"))
    if isinstance(text, Mapping):
        text = text.get("value")
    if part.get("type") in _TEXT_PART_TYPES:
        if text is None:
            raise InputError("a text part has no text: its content was not captured")
    elif part.get("type") or part.get("thought") or text is None:
        return ""
    return require_text(text, "a message's text")


def build_messages(role: str, content: object, name: str = "") -> Messages:
    """Return a list of one message, or an empty list if `content` has no text."""
    text = extract_text(content)
    if _REDACTED.fullmatch(text.strip()):
        raise InputError(f"the {role} message was redacted. Enable message logging in the gateway.")
    if role != "user" and _TRUNCATED.search(text):
        raise InputError(f"the {role} message was truncated. Raise the gateway's size limit.")
    text = (strip_think_block(text) if role == "assistant" else text).strip()
    return [{"role": role, "content": text} | ({"name": name} if name else {})] if text else []


def convert_message(message: JsonObject, default_role: str = "") -> Messages:
    """Return `message` as a list of one message, or an empty list if it has no dialogue text."""
    source_role = get_string(message, "role").lower()
    item_type = get_string(message, "type")
    if not source_role and item_type not in ("", "message", *_ROLES):
        if item_type in _TEXT_PART_TYPES:
            return build_messages(default_role or "user", [message])
        if _NON_TEXT_ITEM_TYPE.search(item_type):
            return []
        raise InputError(f"an item has no role, and the unknown type {item_type[:40]!r}")
    source_role = source_role or (item_type if item_type in _ROLES else default_role)
    if (role := _ROLES.get(source_role)) is None:
        if source_role in NON_DIALOGUE_ROLES:
            return []
        raise InputError(f"a message's role is {source_role[:40]!r}, not system, user or assistant")
    content = get_first(message, *_CONTENT_FIELDS)
    if all(message.get(key) is None for key in _CONTENT_FIELDS):
        if get_first(message, *_NON_TEXT_FIELDS):
            return []
        raise InputError(f"the {role} message has no content: its text was not captured")
    return build_messages(role, content, get_string(message, "name"))


def convert_messages(items: object, default_role: str = "") -> Messages:
    """Return the dialogue messages of the list `items`. A string is one `default_role` message."""
    if isinstance(items, str):
        return build_messages(default_role or "user", items)
    messages = require_objects([items] if isinstance(items, Mapping) else items, "the messages")
    return [message for item in messages for message in convert_message(item, default_role)]


def convert_reply(items: object) -> str:
    """Return the assistant's text in `items`, the output messages of one choice."""
    fields = get_object(items)
    if "role" in fields and not get_first(fields, *_CONTENT_FIELDS, *_NON_TEXT_FIELDS):
        raise InputError("the output message is empty: the reply was not captured")
    messages = convert_messages(items, "assistant")
    return "\n".join(message["content"] for message in messages if message["role"] == "assistant")


def build_conversation_rows(identifier: str, messages: Iterable[dict[str, str]]) -> Rows:
    """Return the row of a whole conversation, or no row if it has no messages."""
    row = {"id": identifier, "messages": list(messages), "is_request": False}
    return [row] if row["messages"] else []
