"""Gemini's generateContent, in the REST API's camel case or the Python SDK's snake case."""

from incharacter.conversations.exports.messages import Messages, build_messages, convert_reply
from incharacter.conversations.exports.values import (
    JsonObject,
    get_first,
    get_object,
    get_string,
    require_objects,
)
from incharacter.core.errors import InputError

_SYSTEM_KEYS = ("systemInstruction", "system_instruction")
_FEEDBACK_KEYS = ("promptFeedback", "prompt_feedback")


def is_request(body: JsonObject) -> bool:
    """Return whether `body` has `contents` with parts, or with a system instruction."""
    contents = body.get("contents")
    items = contents if isinstance(contents, list) else [contents]
    has_parts = any("parts" in get_object(item) for item in items)
    return has_parts or bool(contents and parse_system(body))


def is_response(body: JsonObject) -> bool:
    """Return whether `body` has Gemini's candidates, and not a list of replies to rank."""
    candidates = body.get("candidates")
    if not isinstance(candidates, list):
        return get_first(body, *_FEEDBACK_KEYS) is not None
    return any(
        get_object(candidate, "content") or "finishReason" in get_object(candidate)
        for candidate in candidates
    )


def parse_system(body: JsonObject) -> Messages:
    """Return the system instruction of `body`, or of its `config`."""
    system = get_first(body, *_SYSTEM_KEYS) or get_first(get_object(body, "config"), *_SYSTEM_KEYS)
    if isinstance(system, dict):
        system = system.get("parts", [system])
    return build_messages("system", [system] if isinstance(system, dict) else system)


def parse_replies(body: JsonObject) -> list[str]:
    """Return the text of each candidate of `body`. A blocked prompt has none."""
    return [_parse_candidate(c) for c in require_objects(body.get("candidates"), "candidates")]


def _parse_candidate(candidate: JsonObject) -> str:
    if (content := get_object(candidate, "content")).get("parts"):
        return convert_reply(content)
    if get_string(candidate, "finishReason", "finish_reason") in ("", "STOP"):
        raise InputError("a candidate has no parts: the reply was not captured")
    return ""
