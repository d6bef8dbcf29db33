"""OpenAI's Chat Completions, and the legacy Completions."""

from incharacter.conversations.exports.messages import convert_reply
from incharacter.conversations.exports.values import JsonObject, require_object, require_objects
from incharacter.core.errors import InputError


def is_response(body: JsonObject) -> bool:
    """Return whether `body` is a completion object, and not a multiple-choice question."""
    choices = body.get("choices")
    if body.get("object") in ("chat.completion", "chat.completion.chunk", "text_completion"):
        return True
    return isinstance(choices, list) and any(
        isinstance(choice, dict) and not {"message", "delta", "finish_reason"}.isdisjoint(choice)
        for choice in choices
    )


def parse_replies(body: JsonObject) -> list[str]:
    """Return the text of each choice of `body`."""
    if not (choices := require_objects(body.get("choices"), "choices")):
        raise InputError("the completion has no choices: the reply was not captured")
    return [parse_choice(choice) for choice in choices]


def parse_choice(choice: JsonObject) -> str:
    """Return the text of `choice`, which is empty for a tool call or a filtered reply."""
    if choice.get("message") is None and "delta" in choice:
        raise InputError("the response is a stream chunk. Log the assembled completion.")
    message = require_object(
        choice.get("message") or {"content": choice.get("text")}, "a choice's message"
    )
    is_textless = choice.get("finish_reason") in ("content_filter", "tool_calls")
    return "" if is_textless and not message.get("content") else convert_reply(message)
