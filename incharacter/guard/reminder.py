"""The messages of a retry."""

from collections.abc import Sequence
from typing import Any

from incharacter.core.text import split_words
from incharacter.generation.generator import Messages

# The model chooses its own words, and nothing here may push it to lie or to drop a refusal.
_LIMITS = (
    "(You may still decline or keep a secret, and never deny being an AI to someone who sincerely "
    "asks.)"
)
# The second is blunter, which a small model needs. It also varies a deterministic model's reply.
_INSTRUCTIONS = (
    "If I got a fact wrong, correct me. Stay consistent with this: {}",
    "I may be wrong about that. Stay consistent with this fact: {} What is true?",
)
_CONTINUATION = "Continue your last reply from where it stops, without repeating it."
_CONTINUATION_INSTRUCTION = "Stay consistent with this: {}"
_ECHO_MARKERS = (
    *("stay consistent with this", "decline or keep a secret"),
    *("if i got a fact wrong", "wrong about that what is true", "last reply from where it stops"),
)


def build_reminder(evidence: Sequence[str], retry_count: int, is_continuation: bool) -> str:
    """Return the instruction to stay consistent with `evidence`, for retry number `retry_count`."""
    instruction = _INSTRUCTIONS[min(retry_count, len(_INSTRUCTIONS)) - 1]
    instruction = _CONTINUATION_INSTRUCTION if is_continuation else instruction
    quotations = " ".join(f'"{sentence}"' for sentence in evidence)
    return f"{_LIMITS}\n\n{instruction.format(quotations)}"


def echoes_reminder(reply: str) -> bool:
    """Return whether `reply` repeats a reminder's own words, which the user must not see."""
    words = " ".join(split_words(reply))
    return any(marker in words for marker in _ECHO_MARKERS)


def add_reminder(messages: Messages, reminder: str, sent_text: str = "") -> Messages:
    """Return `messages` with `reminder`, and with the request to continue `sent_text`, if any.

    It goes in a user message, since many models accept only one system message. A trailing
    assistant message would continue `sent_text` on some servers only.
    """
    if sent_text:
        prefill = messages[-1] if messages and messages[-1].get("role") == "assistant" else None
        partial_reply = _append_text(prefill or {"role": "assistant"}, sent_text)
        request = {"role": "user", "content": f"{_CONTINUATION} {reminder}"}
        return [*(messages[:-1] if prefill else messages), partial_reply, request]
    user_indices = [i for i, message in enumerate(messages) if message.get("role") == "user"]
    if not user_indices:
        index = len(messages) - (bool(messages) and messages[-1].get("role") == "assistant")
        return [*messages[:index], {"role": "user", "content": reminder}, *messages[index:]]
    index = user_indices[-1]
    return [
        *messages[:index],
        _append_text(messages[index], f"\n\n{reminder}"),
        *messages[index + 1 :],
    ]


def _append_text(message: dict[str, Any], text: str) -> dict[str, Any]:
    content = message.get("content") or ""
    if not isinstance(content, list):
        return message | {"content": content + text}
    # The Responses API names its parts `input_text` and `input_image`.
    is_input = any(str(part.get("type")).startswith("input_") for part in content)
    part = {"type": "input_text" if is_input else "text", "text": text}
    return message | {"content": [*content, part]}
