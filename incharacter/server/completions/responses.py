"""The shapes of `/v1/responses`. A response is one choice, whose text is that of all its parts."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

from incharacter.core import limits
from incharacter.core.errors import InputError
from incharacter.core.validation import require_list
from incharacter.generation.generator import Messages
from incharacter.guard.session import GuardSession
from incharacter.server.completions.protocol import (
    CONTENT_FILTER,
    Edit,
    EventSplitter,
    Fragment,
    Json,
    build_format_error,
    format_data,
    is_json_format,
    require_objects,
    require_string,
)

_TEXT_DELTA, _TEXT_DONE = "response.output_text.delta", "response.output_text.done"
_FINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_LENGTH = "length"
_PART_SEPARATOR = "\n\n"


class ResponsesDialect:
    """A `Dialect`."""

    path = "responses"
    ends_with_done = False

    def read_messages(self, body: Json) -> Messages:
        if body.get("background"):
            raise InputError("a `background` response is not guarded. Omit that field.")
        instructions = [{"role": "system", "content": body.get("instructions")}]
        messages = [item for item in _get_input_items(body) if "role" in item]
        return instructions + messages

    def expects_json(self, body: Json) -> bool:
        text = body.get("text")
        return isinstance(text, dict) and is_json_format(text.get("format"))

    def can_retry(self, body: Json) -> bool:
        return not body.get("conversation")  # the upstream would add each attempt to it

    def build_retry(self, body: Json, session: GuardSession) -> Json:
        items = session.build_retry_messages(_get_input_items(body))
        return {"input": list(map(_normalize_assistant_item, items))}

    def split_response(self, response: Json) -> list[Fragment]:
        items = require_objects(response.get("output"))
        parts = [part for item in items for part in _get_parts(item)]
        return [
            Fragment(
                response,
                0,
                _PART_SEPARATOR.join(_list_texts(parts)),
                _LENGTH if response.get("status") == "incomplete" else "stop",
                calls_tools=any(map(_is_client_call, items)),
                refusal=_join_refusals(parts),
            )
        ]

    def edit_choice(self, choice: Json, edit: Edit) -> Json:
        """The first text part gets the whole text, and any others are emptied."""
        texts = _iter_replacement_texts(edit)
        output = [_edit_item(item, texts) for item in choice.get("output") or ()]
        response = choice | {"output": output}
        if "output_text" in response:
            response["output_text"] = edit.text
        if edit.finish_reason in (CONTENT_FILTER, _LENGTH):
            reason = "max_output_tokens" if edit.finish_reason == _LENGTH else CONTENT_FILTER
            return response | {"status": "incomplete", "incomplete_details": {"reason": reason}}
        if edit.finish_reason and response.get("status") == "incomplete":
            return response | {"status": "completed", "incomplete_details": None}
        return response

    def join_response(self, response: Json, choices: list[Json]) -> Json:
        return choices[0]

    def create_event_splitter(self) -> EventSplitter:
        return _StreamReader().split_event

    def edit_events(self, events: list[Json], edit: Edit) -> list[Json]:
        deltas = [event for event in events if event["type"] == _TEXT_DELTA]
        done_texts, part_texts, item_texts = (_iter_replacement_texts(edit) for _ in range(3))
        edited = []
        for event in events:
            if event["type"] == _TEXT_DELTA:
                if event is not deltas[0]:
                    continue
                event = event | {"delta": edit.text[edit.sent_length :], "logprobs": []}
            elif event["type"] == _TEXT_DONE:
                event = event | {"text": next(done_texts), "logprobs": []}
            elif event["type"] == "response.content_part.done":
                event = event | {"part": _edit_part(event["part"], part_texts)}
            elif event["type"] == "response.output_item.done":
                event = event | {"item": _edit_item(event["item"], item_texts)}
            elif event["type"] in _FINAL_EVENTS:
                response = self.edit_choice(event["response"], edit)
                event_type = f"response.{response.get('status')}"
                event = event | {"response": response}
                event |= {"type": event_type} if event_type in _FINAL_EVENTS else {}
            elif "annotation" in event:
                continue  # its offsets are in the flagged text
            else:
                event = _clear_snapshot(event)
            edited.append(event)
        if type(start := events[0].get("sequence_number")) is int:
            edited = [e | {"sequence_number": number} for number, e in enumerate(edited, start)]
        return edited

    def build_final_events(self, last_event: Json) -> list[Json]:
        return []

    def format_event(self, event: Json) -> str:
        name = "".join(str(event.get("type", "error")).split())
        return f"event: {name}\n{format_data(event)}"


class _StreamReader:
    """Reads one stream's text: its deltas, and any text that only a snapshot has.

    A snapshot is the state of a part, an item or the response, which most other events carry.
    Servers omit or vary the indices of parts, so snapshots are compared with deltas by their text.
    """

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._part_start = 0
        """The index in `_texts` at which the current part starts."""

    def split_event(self, event: Json) -> list[Fragment]:
        event_type = event.get("type")
        if not isinstance(event_type, str):
            raise build_format_error()
        finish_reason = None
        if event_type in _FINAL_EVENTS:
            finish_reason = _LENGTH if event_type == "response.incomplete" else "stop"
        items, parts = _list_snapshot_items(event), _list_snapshot_parts(event)
        snapshots = list(filter(None, _list_texts(parts)))
        if event_type == _TEXT_DELTA:
            self._texts.append(text := require_string(event.get("delta")))
        else:
            text = "".join(map(self._add_snapshot, snapshots))
        is_refusal = event_type.startswith("response.refusal.")
        refusal = (event.get("delta") or event.get("refusal")) if is_refusal else None
        # An edit goes into these events, even if their snapshots are empty.
        ends_text = event_type in (_TEXT_DONE, "response.content_part.done") or (
            event_type == "response.output_item.done" and bool(parts)
        )
        return [
            Fragment(
                event,
                0,
                text,
                finish_reason,
                calls_tools=any(map(_is_client_call, items)),
                refusal=require_string(refusal) or _join_refusals(parts),
                is_withheld=bool(snapshots or ends_text or finish_reason),
            )
        ]

    def _add_snapshot(self, snapshot: str) -> str:
        """Add the text of a part's `snapshot` that no earlier event had, and return it."""
        text, part_text = "".join(self._texts), "".join(self._texts[self._part_start :])
        if "".join(snapshot.split()) in "".join(text.split()):
            new_text = ""
        elif part_text and snapshot.startswith(part_text):
            new_text = snapshot.removeprefix(part_text)
        else:
            new_text = _PART_SEPARATOR * bool(text) + snapshot
        self._texts, self._part_start = [text, new_text], 2
        return new_text


def _get_object(event: Json, name: str) -> Json:
    return value if isinstance(value := event.get(name), dict) else {}


def _list_snapshot_items(event: Json) -> list[Json]:
    output = require_objects(_get_object(event, "response").get("output") or [])
    return [_get_object(event, "item"), *output]


def _list_snapshot_parts(event: Json) -> list[Json]:
    if event["type"] == _TEXT_DONE:
        return [{"type": "output_text", "text": event.get("text")}]
    parts = [part for item in _list_snapshot_items(event) for part in _get_parts(item)]
    return [part, *parts] if (part := _get_object(event, "part")) else parts


def _clear_snapshot(event: Json) -> Json:
    """Return `event` without the text of its snapshot."""
    if part := _get_object(event, "part"):
        event = event | {"part": _edit_part(part, repeat(""))}
    if item := _get_object(event, "item"):
        event = event | {"item": _edit_item(item, repeat(""))}
    if output := _get_object(event, "response").get("output"):
        output = [_edit_item(item, repeat("")) for item in output]
        event = event | {"response": event["response"] | {"output": output}}
    return event


def _list_texts(parts: list[Json]) -> list[str]:
    return [require_string(part.get("text")) for part in parts if part.get("type") == "output_text"]


def _join_refusals(parts: list[Json]) -> str:
    return "".join(require_string(part.get("refusal")) for part in parts)


def _get_input_items(body: Json) -> list[Any]:
    items = body.get("input")
    if isinstance(items, str):
        return [{"role": "user", "content": items}]
    items = require_list(() if items is None else items, "input", limits.HISTORY_TURNS)
    if not all(isinstance(item, dict) for item in items):
        raise InputError("input must be a text or a list of objects")
    return list(items)


def _normalize_assistant_item(item: Json) -> Json:
    """Return `item` with this API's `type` fields, without which llama.cpp rejects a retry."""
    if item.get("role") != "assistant":
        return item
    if isinstance(content := item.get("content"), list):
        content = [p | {"type": "output_text"} if p.get("type") == "text" else p for p in content]
    return item | {"type": "message", "content": content}


def _get_parts(item: Json) -> list[Json]:
    return require_objects(item.get("content") or []) if item.get("type") == "message" else []


def _is_client_call(item: Json) -> bool:
    """Return whether `item` is a call that the client answers, and so has a `call_id`."""
    return "call_id" in item


def _iter_replacement_texts(edit: Edit) -> Iterator[str]:
    return chain([edit.text], repeat(""))


def _edit_item(item: Json, texts: Iterator[str]) -> Json:
    parts = _get_parts(item)
    return item | {"content": [_edit_part(part, texts) for part in parts]} if parts else item


def _edit_part(part: Json, texts: Iterator[str]) -> Json:
    if part.get("type") != "output_text":
        return part
    return part | {"text": next(texts), "annotations": [], "logprobs": []}
