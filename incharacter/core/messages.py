"""Conversion between turns and OpenAI-style messages."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from incharacter.core import limits
from incharacter.core.dialogue import Continuation, Speaker, Turn
from incharacter.core.errors import InputError
from incharacter.core.validation import require_list, require_text

type HistoryLike = Sequence[str | Turn | Mapping[str, Any]] | None

ROLES: dict[str, Speaker] = {
    "assistant": "bot",
    "bot": "bot",
    "user": "partner",
    "partner": "partner",
}
PROMPT_ROLES = ("system", "developer")
NON_DIALOGUE_ROLES = (*PROMPT_ROLES, "tool", "function")
_NON_TEXT_FIELDS = {"tool_calls", "function_call", "refusal", "audio"}
_MAX_NAME_LENGTH = 200


class Message(NamedTuple):
    """The text of an OpenAI message, with its normalised role."""

    role: Literal["system", "user", "assistant"]
    text: str
    name: str = ""
    is_continuable: bool = False
    """Whether it is an assistant message that no tool call or tool result completes."""


def parse_messages(messages: object) -> list[Message]:
    """Return the system, user and assistant messages of `messages` that may have text."""
    parsed: list[Message] = []
    for index, item in enumerate(require_list(messages, "messages", limits.HISTORY_TURNS)):
        if not isinstance(item, Mapping):
            raise InputError(f"messages[{index}] must be an object, not {type(item).__name__}")
        name = require_text(item.get("name") or "", f"messages[{index}].name")[:_MAX_NAME_LENGTH]
        if str(item.get("role")).strip().lower() in PROMPT_ROLES:
            parsed.append(Message("system", get_content_text(item.get("content")), name))
        elif not (turns := _parse_message(item)):
            parsed[-1:] = [message._replace(is_continuable=False) for message in parsed[-1:]]
        elif turns[0].speaker == "partner":
            parsed.append(Message("user", turns[0].text, name))
        else:
            has_calls = item.get("tool_calls") or item.get("function_call")
            parsed.append(Message("assistant", turns[0].text, name, not has_calls))
    return parsed


def parse_history(history: HistoryLike) -> tuple[Turn, ...]:
    """Return the turns of `history`, oldest first.

    Bare strings alternate between the speakers, and the last one is the partner's.
    """
    turns: list[Turn] = []
    items = require_list(() if history is None else history, "history", limits.HISTORY_TURNS)
    for item in reversed(items):
        if isinstance(item, Turn):
            turns.append(item)
        elif isinstance(item, Mapping):
            turns.extend(_parse_message(item))
        else:
            speaker: Speaker = "bot" if turns and turns[-1].speaker == "partner" else "partner"
            turns.append(Turn(speaker, require_text(item, "a history turn")))
    return tuple(reversed(turns))


def _parse_message(message: Mapping[str, Any]) -> list[Turn]:
    role = str(message.get("role")).strip().lower()
    if role in NON_DIALOGUE_ROLES:
        return []
    if role == "assistant" and not message.get("content") and _NON_TEXT_FIELDS & message.keys():
        return []
    if role not in ROLES or "content" not in message:
        raise InputError('a message needs "content", and a "role" of "user" or "assistant"')
    return [Turn(ROLES[role], get_content_text(message["content"]))]


def parse_continuation(history: HistoryLike, reply: str) -> Continuation:
    """Return `reply` with the non-empty turns of `history`, of which there must be one."""
    if not (turns := [turn for turn in parse_history(history) if turn.text.strip()]):
        raise InputError("the history is empty. Coherence needs a turn to reply to.")
    return Continuation(turns, require_text(reply, "reply"))


def get_content_text(content: object) -> str:
    """Return the text of an OpenAI message's `content`: a string, or a list of parts."""
    if isinstance(content, list) and all(isinstance(part, Mapping) for part in content):
        content = "\n".join(
            require_text(part["text"], "a message's text") for part in content if "text" in part
        )
    return require_text("" if content is None else content, "a message's content")


def format_messages(turns: Sequence[Turn]) -> list[dict[str, Any]]:
    """Return `turns` as OpenAI messages."""
    roles = {"partner": "user", "bot": "assistant"}
    return [{"role": roles[turn.speaker], "content": turn.text} for turn in turns]
