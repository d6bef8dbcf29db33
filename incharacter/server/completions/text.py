"""The shapes of `/v1/completions`, whose prompt is one text."""

import re

from incharacter.core.errors import InputError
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
    Edit,
    Fragment,
    Json,
    build_format_error,
    require_objects,
    require_string,
)

# A chat template's markers, with the role that may follow one, and a line that is only a label.
_TEMPLATE_MARKER = re.compile(
    r"<[^<>\s]{1,30}>(?:(?:system|user|assistant|model)\b)?|\[/?INST\]|^[^:\n]{1,40}:[ \t]*$", re.M
)
_LINE_LABEL = re.compile(r"[^:.!?]{1,40}: ")
_NAME_LABEL = re.compile(r"([^\W\d_a-z][\w'-]{0,30}(?: [^\W\d_a-z][\w'-]{0,30}){0,2}):(?!\S)")
_READ_CHARACTERS, _MAX_MESSAGE_LINES = 20_000, 8


class TextDialect(ChoicesDialect):
    """A `Dialect`. The prompt's last line is the reply's start, after the message."""

    path = "completions"

    def read_messages(self, body: Json) -> Messages:
        require_valid_choice_count(body)
        if body.get("echo"):
            raise InputError("a completion with `echo` is not guarded. Omit it.")
        prompt = body.get("prompt")
        prompt = prompt[0] if isinstance(prompt, list) and len(prompt) == 1 else prompt
        ending = prompt[-_READ_CHARACTERS:] if isinstance(prompt, str) else ""
        *lines, prefill = _TEMPLATE_MARKER.sub("\n", ending).split("\n")
        lines = [line for line in lines if line.strip()][-_MAX_MESSAGE_LINES:]
        start = max((index for index, line in enumerate(lines) if _read_name(line)), default=0)
        message = "\n".join(lines[start:])
        # The labels name the speakers, by which a reply that writes further turns is cut.
        speaker, partner = _read_name(ending.rpartition("\n")[2]), _read_name(message)
        partner = partner if speaker and partner != speaker else ""
        messages = [{"role": "user", "name": partner, "content": _strip_label(message)}]
        if prefill.strip() or speaker:
            content = _strip_label(prefill)
            messages.append({"role": "assistant", "name": speaker, "content": content})
        return messages

    def can_retry(self, body: Json) -> bool:
        return isinstance(body.get("prompt"), str)

    def build_retry(self, body: Json, session: GuardSession) -> Json:
        # The reminder goes before the line that opens the reply.
        prompt = body["prompt"]
        offset = prompt.rstrip().rfind("\n") + 1
        prompt = f"{prompt[:offset]}{session.build_reminder()}\n{prompt[offset:]}"
        sent_text = session.get_visible_sent_text()
        separator = " " * bool(sent_text and not prompt[-1].isspace())
        return {"prompt": prompt + separator + sent_text}

    def split_response(self, response: Json) -> list[Fragment]:
        return [_read_choice(c, c) for c in require_objects(response.get("choices"))]

    def edit_choice(self, choice: Json, edit: Edit) -> Json:
        finish_reason = edit.finish_reason or choice.get("finish_reason")
        return choice | {"text": edit.text, "finish_reason": finish_reason, "logprobs": None}

    def edit_events(self, events: list[Json], edit: Edit) -> list[Json]:
        text, finish_reason = edit.text[edit.sent_length :], edit.finish_reason
        finish_reason = finish_reason or get_finish_reason(events)
        return [replace_choice(events[-1], text=text, finish_reason=finish_reason)]

    def build_final_events(self, last_event: Json) -> list[Json]:
        return [replace_choice(last_event, text="", finish_reason="stop")]

    def _read_streamed_choice(self, choice: Json, event: Json) -> Fragment:
        return _read_choice(choice, event)


def _read_name(line: str) -> str:
    return label[1] if (label := _NAME_LABEL.match(line)) else ""


def _strip_label(line: str) -> str:
    return line[label.end() :] if (label := _LINE_LABEL.match(line)) else line


def _read_choice(choice: Json, data: Json) -> Fragment:
    if "message" in choice or "delta" in choice:
        raise build_format_error()
    finish_reason, text = choice.get("finish_reason"), require_string(choice.get("text"))
    index = get_choice_index(choice)
    return Fragment(data, index, text, finish_reason, is_withheld=bool(finish_reason))
