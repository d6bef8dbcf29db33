"""Convert one model call, a request and its response in any provider's shape, to rows."""

from collections.abc import Mapping, Sequence

from incharacter.conversations.exports import anthropic, chat_completions, gemini, responses
from incharacter.conversations.exports.messages import (
    Messages,
    Rows,
    convert_messages,
    convert_reply,
)
from incharacter.conversations.exports.values import JsonObject, decode_json, get_first, get_object
from incharacter.core import limits
from incharacter.core.errors import InputError

INPUT_KEYS = ("messages", "contents", "input", "input_messages", "input_items", "prompt")
_BODY_KEYS = ("body", "kwargs")
_STREAM_PREFIXES = ("data: {", "event: ")


def unwrap_body(value: object, description: str) -> object:
    """Return the JSON body in `value`, which may be encoded or inside an HTTP envelope."""
    value = decode_json(value, description)
    body = get_first(get_object(value), *_BODY_KEYS)
    return value if body is None else decode_json(body, description)


def is_response(body: JsonObject) -> bool:
    """Return whether `body` is a provider's response object."""
    providers = (chat_completions, responses, anthropic, gemini)
    return any(provider.is_response(body) for provider in providers)


def parse_request(value: object) -> Messages:
    """Return the messages of a request body, of a list of messages, or of a prompt string."""
    body = unwrap_body(value, "the request")
    if not isinstance(body, Mapping) or "role" in body:
        return convert_messages(body, "user")
    items = decode_json(get_first(body, *INPUT_KEYS), "the request's messages")
    items = get_object(items).get("data", items)  # A list object of OpenAI's API.
    if isinstance(items, list):
        items = [{"content": item} if isinstance(item, str) else item for item in items]
    system = anthropic.parse_system(body) + gemini.parse_system(body)
    messages = convert_messages(items, "user" if "contents" in body or "prompt" in body else "")
    return prepend_system(system + responses.parse_instructions(body), messages)


def prepend_system(system: Messages, messages: Messages) -> Messages:
    """Return `messages` after those of `system` that they do not already include."""
    return [message for message in system if message not in messages] + messages


def parse_replies(value: object) -> list[str]:
    """Return the text of each choice of a response object, an output message or a string."""
    body = unwrap_body(value, "the response")
    if not body:
        raise InputError("the response is empty: the reply was not captured")
    if isinstance(body, str) and body.lstrip().startswith(_STREAM_PREFIXES):
        raise InputError("the response is an event stream. Log the assembled completion.")
    if get_object(body).get("error"):
        return []
    if not isinstance(body, Mapping) or "role" in body:
        return [convert_reply(body)]
    for provider in (chat_completions, responses, gemini):
        if provider.is_response(body):
            replies: list[str] = provider.parse_replies(body)
            return replies
    if body.get("message") or body.get("text"):
        return [chat_completions.parse_choice(body)]
    keys = ", ".join(key[:40] for key in list(body)[:8])
    raise InputError(f"the response has no known shape. Its keys are: {keys}")


def build_request_rows(identifier: str, history: Messages, replies: Sequence[str]) -> Rows:
    """Return a row for each of `replies` that has text, with `history` before the reply.

    If none has text, the one row is `history` alone, provided that it holds an earlier reply.
    """
    limits.require_at_most(len(replies), limits.CHOICES, "choices")
    messages = [[*history, {"role": "assistant", "content": reply}] for reply in replies if reply]
    if not messages and any(message["role"] == "assistant" for message in history):
        messages = [list(history)]
    return [{"id": identifier, "messages": items, "is_request": True} for items in messages]


def convert_call(identifier: str, request: object, response: object) -> Rows:
    """Return the rows of a call whose `request` and `response` must both have been captured."""
    replies = parse_replies(response)
    if any(replies) and not has_input(request):
        raise InputError("the request has no messages: the prompt was not captured")
    instructions = responses.parse_instructions(get_object(unwrap_body(response, "the response")))
    history = prepend_system(instructions, parse_request(request))
    return build_request_rows(identifier, history, replies)


def has_input(request: object) -> bool:
    """Return whether `request` has input, even if that is only an image or a tool result."""
    body = unwrap_body(request, "the request")
    return bool(get_first(body, "role", *INPUT_KEYS) if isinstance(body, Mapping) else body)
