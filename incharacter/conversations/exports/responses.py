"""OpenAI's Responses API."""

from incharacter.conversations.exports.messages import Messages, convert_messages, convert_reply
from incharacter.conversations.exports.values import JsonObject
from incharacter.core.errors import InputError


def is_item_list(value: object) -> bool:
    """Return whether `value` is a list of messages or of other typed items."""
    return isinstance(value, list) and any(
        isinstance(item, dict) and ("role" in item or "type" in item) for item in value
    )


def is_request(body: JsonObject) -> bool:
    """Return whether `body` has input items. A string `input` is also a plain row's field."""
    return is_item_list(body.get("input"))


def is_response(body: JsonObject) -> bool:
    """Return whether `body` is a response object."""
    return body.get("object") == "response" or is_item_list(body.get("output"))


def parse_instructions(body: JsonObject) -> Messages:
    """Return the `instructions` of `body`, which is a request or a response."""
    return convert_messages(body.get("instructions"), "system")


def parse_replies(body: JsonObject) -> list[str]:
    """Return the output messages of `body`, joined as one reply."""
    if not body.get("output") and body.get("status") in (None, "completed"):
        raise InputError("the response has no output: the reply was not captured")
    return [convert_reply(body.get("output"))]
