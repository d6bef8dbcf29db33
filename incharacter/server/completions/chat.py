"""The shapes of `/v1/chat/completions`."""

from incharacter.core import limits
from incharacter.core.validation import require_list
from incharacter.generation.generator import Messages
from incharacter.guard.session import GuardSession
from incharacter.server.completions.choices import (
    ChoicesDialect,
    get_choice_index,
    get_finish_reason,
    replace_choice,
    require_valid_choice_count,
)
from incharacter.server.completions.protocol import (
    CONTENT_FILTER,
    Edit,
    Fragment,
    Json,
    build_format_error,
    require_objects,
    require_string,
)

REFUSAL = "Every reply contradicted the persona."
_TEXT_FIELDS = ("content", "audio", "annotations")


class ChatDialect(ChoicesDialect):
    """A `Dialect`."""

    path = "chat/completions"

    def read_messages(self, body: Json) -> Messages:
        require_valid_choice_count(body)
        return list(require_list(body.get("messages"), "messages", limits.HISTORY_TURNS))

    def can_retry(self, body: Json) -> bool:
        return True

    def build_retry(self, body: Json, session: GuardSession) -> Json:
        return {"messages": session.build_retry_messages(body["messages"])}

    def split_response(self, response: Json) -> list[Fragment]:
        choices = require_objects(response.get("choices"))
        return [self._read_choice(choice, choice.get("message"), choice) for choice in choices]

    def edit_choice(self, choice: Json, edit: Edit) -> Json:
        message = _remove_text(choice["message"]) | _build_text_fields(edit)
        finish_reason = edit.finish_reason or choice.get("finish_reason")
        return choice | {"message": message, "finish_reason": finish_reason, "logprobs": None}

    def edit_events(self, events: list[Json], edit: Edit) -> list[Json]:
        """The role, reasoning and tool calls of `events` are kept, and the text follows them."""
        kept = [
            replace_choice(event, delta=delta, finish_reason=None)
            for event in events
            if (delta := _remove_text(event["choices"][0].get("delta") or {}))
        ]
        finish_reason = edit.finish_reason or get_finish_reason(events)
        text_event = replace_choice(events[-1], delta=_build_text_fields(edit), finish_reason=None)
        return [
            *({name: e[name] for name in e if name != "usage"} for e in (*kept, text_event)),
            replace_choice(events[-1], delta={}, finish_reason=finish_reason),
        ]

    def build_final_events(self, last_event: Json) -> list[Json]:
        return [replace_choice(last_event, delta={}, finish_reason="stop")]

    def _read_streamed_choice(self, choice: Json, event: Json) -> Fragment:
        # A content filter's notes have no delta.
        delta = choice.get("delta") or (None if "message" in choice else {})
        return self._read_choice(choice, delta, event)

    def _read_choice(self, choice: Json, message: object, data: Json) -> Fragment:
        if not isinstance(message, dict):
            raise build_format_error()
        content, audio = message.get("content"), message.get("audio")
        if isinstance(content, list):
            parts = (part for part in require_objects(content) if "text" in part)
            content = "\n".join(require_string(part["text"]) for part in parts)
        transcript = audio.get("transcript") if isinstance(audio, dict) else None
        return Fragment(
            data,
            get_choice_index(choice),
            require_string(content or transcript),
            choice.get("finish_reason"),
            calls_tools=bool(message.get("tool_calls") or message.get("function_call")),
            refusal=require_string(message.get("refusal")),
            # Audio may run ahead of its transcript.
            is_withheld=bool(audio or choice.get("finish_reason")),
        )


def _remove_text(message: Json) -> Json:
    return {name: value for name, value in message.items() if name not in _TEXT_FIELDS}


def _build_text_fields(edit: Edit) -> Json:
    if edit.finish_reason == CONTENT_FILTER:
        return {"content": edit.text[edit.sent_length :] or None, "refusal": REFUSAL}
    return {"content": edit.text[edit.sent_length :] or None}
