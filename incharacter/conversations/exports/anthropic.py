"""Anthropic's Messages API."""

from incharacter.conversations.exports.messages import Messages, build_messages
from incharacter.conversations.exports.values import JsonObject


def is_request(body: JsonObject) -> bool:
    """Return whether `body` has `system` blocks. A string `system` is also a plain row's field."""
    blocks = body.get("system")
    has_blocks = isinstance(blocks, list) and any(isinstance(block, dict) for block in blocks)
    return has_blocks and "messages" in body


def is_response(body: JsonObject) -> bool:
    """Return whether `body` is a message object, and not a plain row of one turn."""
    return body.get("type") == "message" and "stop_reason" in body


def parse_system(body: JsonObject) -> Messages:
    """Return the `system` of `body`, which is text or a list of blocks."""
    return build_messages("system", body.get("system"))
