"""What OpenAI's three generation routes have in common, and the interface to their differences."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from starlette.exceptions import HTTPException

from incharacter.generation.generator import Messages
from incharacter.guard.session import GuardSession

Json = dict[str, Any]
DONE = "[DONE]"
EVENT_STREAM = "text/event-stream"
EXTENSION_FIELD = "incharacter"
CONTENT_FILTER = "content_filter"


class Fragment(NamedTuple):
    """A whole choice of a response, or one choice's part of a stream event."""

    data: Json
    choice_index: int | None
    """None for an event that belongs to no choice, such as the usage."""
    text: str = ""
    finish_reason: str | None = None
    calls_tools: bool = False
    refusal: str = ""
    is_withheld: bool = False
    """Whether this event, and all after it, must wait for the verdict on the whole reply."""

    @property
    def is_refusal(self) -> bool:
        return bool(self.refusal) or self.finish_reason == CONTENT_FILTER


type EventSplitter = Callable[[Json], list[Fragment]]
"""Returns the parts of a stream's event, each of which is an event by itself."""


class Edit(NamedTuple):
    """The text and the finish reason that replace those of a choice."""

    text: str
    finish_reason: str | None
    """None to keep the choice's own."""
    sent_length: int = 0
    """The length of the prefix of `text` that the client has."""


class Dialect(Protocol):
    """The request and response shapes of one route. A malformed response raises HTTPException."""

    path: str
    ends_with_done: bool
    """Whether a stream's last event is `DONE`."""

    def read_messages(self, body: Json) -> Messages:
        """Return the request `body` as chat messages. Raise InputError if it can't be guarded."""

    def expects_json(self, body: Json) -> bool:
        """Return whether `body` asks for a JSON reply."""

    def can_retry(self, body: Json) -> bool:
        """Return whether `build_retry` supports `body`."""

    def build_retry(self, body: Json, session: GuardSession) -> Json:
        """Return the fields of `body` that change in `session`'s next retry."""

    def split_response(self, response: Json) -> list[Fragment]:
        """Return the choices of a `response` that was not streamed."""

    def edit_choice(self, choice: Json, edit: Edit) -> Json:
        """Return `choice`, the data of a result of `split_response`, with `edit` applied."""

    def join_response(self, response: Json, choices: list[Json]) -> Json:
        """Return `response` with `choices` in place of its own."""

    def create_event_splitter(self) -> EventSplitter:
        """Return the splitter for the events of one stream, which it must receive in order."""

    def edit_events(self, events: list[Json], edit: Edit) -> list[Json]:
        """Return the events to send in place of a choice's unsent `events`, given `edit`."""

    def build_final_events(self, last_event: Json) -> list[Json]:
        """Return the events that end a choice which had no finish reason by its `last_event`."""

    def format_event(self, event: Json) -> str:
        """Return `event` as a server-sent event."""


def format_data(data: Json | str) -> str:
    """Return `data` as a server-sent event with no name."""
    return f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"


def is_json_format(response_format: object) -> bool:
    """Return whether the request field `response_format` asks for JSON."""
    return isinstance(response_format, dict) and str(response_format.get("type")).startswith("json")


def build_format_error() -> HTTPException:
    """Return the error for an upstream response that can't be checked, and so is not sent."""
    return HTTPException(502, "The upstream's answer is not in OpenAI's format.")


def require_objects(value: object) -> list[Json]:
    """Return `value`, a part of an upstream response, if it is a list of JSON objects."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise build_format_error()
    return value


def require_string(value: object) -> str:
    """Return `value`, a part of an upstream response, if it is a string. None gives ""."""
    if not isinstance(value, str | None):
        raise build_format_error()
    return value or ""
