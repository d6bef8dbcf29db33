"""A request with its response, as gateways, batch files and stored completions record them."""

from contextlib import suppress

from incharacter.conversations.exports import anthropic, calls, gemini, responses
from incharacter.conversations.exports.messages import Rows, build_conversation_rows
from incharacter.conversations.exports.values import JsonObject, get_first, get_object, get_string
from incharacter.core.errors import InputError

_REQUEST_KEYS = ("request", "request_body", "requestBody", "body")
_RESPONSE_KEYS = (
    *("response", "response_body", "responseBody", "completion"),
    *("output", "reply", "answer", "result"),
)
_CONVERSATION_ID_KEYS = (
    *("conversation_id", "conversationId", "conversation", "session_id", "sessionId"),
    *("chat_id", "thread_id", "dialogue_id"),
)
_PROVIDER_PART_TYPES = ("thinking", "redacted_thinking", "reasoning", "tool_use", "tool_result")


def convert_record(record: JsonObject) -> Rows | None:
    """Return the rows of a wrapped or bare request or response, or None for any other record."""
    has_messages = isinstance(record.get("messages"), list)
    is_batch_line = "custom_id" in record and not has_messages
    is_wrapped = not has_messages and not record.keys().isdisjoint(_REQUEST_KEYS)
    request_value = get_first(record, *_REQUEST_KEYS) if is_wrapped else record
    response_value = record if calls.is_response(record) else get_first(record, *_RESPONSE_KEYS)
    request, response = _peek_body(request_value), _peek_body(response_value)
    if _is_embedding(record, response):
        return []
    if not (
        calls.is_response(response)
        or (calls.has_input(request) if is_wrapped else _is_request(record))
        or (is_batch_line and {"response", "error"} <= record.keys())
    ):
        return None
    identifier = _get_identifier(record, request, response)
    is_request_only = response_value is None and record.keys().isdisjoint(_RESPONSE_KEYS)
    if is_request_only and (is_batch_line or not is_wrapped):
        rows = build_conversation_rows(identifier, calls.parse_request(request_value))
    elif record.get("error") and not calls.is_response(response):
        rows = []
    elif is_wrapped or not record.keys().isdisjoint(calls.INPUT_KEYS):
        rows = calls.convert_call(identifier, request_value, response_value)
    else:
        replies = calls.parse_replies(response_value)
        rows = calls.build_request_rows(identifier, responses.parse_instructions(response), replies)
    return [row | _get_character_fields(record) for row in rows]


def _peek_body(value: object) -> JsonObject:
    """Return the object in `value`, if any. A plain row's text may resemble invalid JSON."""
    with suppress(InputError):
        return get_object(calls.unwrap_body(value, "the body"))
    return {}


def _is_request(record: JsonObject) -> bool:
    if anthropic.is_request(record) or gemini.is_request(record) or responses.is_request(record):
        return True
    messages = record.get("messages")
    return isinstance(messages, list) and any(map(_is_provider_message, messages))


def _is_provider_message(message: object) -> bool:
    """Return whether `message` has items or parts that a plain row does not."""
    if not isinstance(message, dict):
        return False
    if "parts" in message or message.get("type") in ("reasoning", "function_call"):
        return True
    content = message.get("content")
    return isinstance(content, list) and any(
        part.get("type") in _PROVIDER_PART_TYPES or "content" in part or "thought" in part
        for part in map(get_object, content)
    )


def _is_embedding(record: JsonObject, response: JsonObject) -> bool:
    data = response.get("data")
    if isinstance(data, list) and data and "embedding" in get_object(data[0]):
        return True
    return "body" in record and get_string(record, "url").endswith("/embeddings")


def _get_identifier(record: JsonObject, request: JsonObject, response: JsonObject) -> str:
    for body in (record, request, response):
        for source in (body, get_object(body, "metadata")):
            if identifier := get_string(source, *_CONVERSATION_ID_KEYS):
                return identifier
        if identifier := get_string(get_object(body, "conversation"), "id"):
            return identifier
    return get_string(record, "custom_id", "id", "request_id") or get_string(
        response, "id", "responseId", "response_id"
    )


def _get_character_fields(record: JsonObject) -> dict[str, object]:
    """Return the `persona` and `name` that a user added beside a provider's fields."""
    return {key: record[key] for key in ("persona", "name") if record.get(key)}
