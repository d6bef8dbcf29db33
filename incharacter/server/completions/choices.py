"""The shapes that the two routes with a list of `choices` have in common."""

from abc import ABC, abstractmethod

from incharacter.core import limits
from incharacter.core.errors import InputError
from incharacter.server.completions.protocol import (
    EventSplitter,
    Fragment,
    Json,
    build_format_error,
    format_data,
    is_json_format,
    require_objects,
)


class ChoicesDialect(ABC):
    """The part of a `Dialect` that does not depend on the fields of a choice."""

    ends_with_done = True

    def expects_json(self, body: Json) -> bool:
        return is_json_format(body.get("response_format"))

    def join_response(self, response: Json, choices: list[Json]) -> Json:
        return response | {"choices": choices}

    def create_event_splitter(self) -> EventSplitter:
        return self._split_event

    def format_event(self, event: Json) -> str:
        return format_data(event)

    def _split_event(self, event: Json) -> list[Fragment]:
        return [
            self._read_streamed_choice(choice, event | {"choices": [choice]})
            for choice in require_objects(event.get("choices") or [])
        ] or [Fragment(event, None)]

    @abstractmethod
    def _read_streamed_choice(self, choice: Json, event: Json) -> Fragment:
        """Return the fragment for `event`, whose only choice is `choice`."""


def require_valid_choice_count(body: Json) -> None:
    """Raise InputError unless the `n` of the request `body` is absent or within the limit."""
    count = body.get("n")
    if count is not None and (type(count) is not int or not 0 < count <= limits.CHOICES):
        raise InputError(f"n must be a whole number from 1 to {limits.CHOICES}")


def get_choice_index(choice: Json) -> int:
    """Return the validated `index` of the upstream's `choice`."""
    index = choice.get("index", 0)
    if type(index) is not int or not 0 <= index < limits.CHOICES:
        raise build_format_error()
    return index


def get_finish_reason(events: list[Json]) -> str:
    """Return the finish reason among one choice's `events`."""
    return next(filter(None, (e["choices"][0].get("finish_reason") for e in events)), "stop")


def replace_choice(event: Json, **changes: object) -> Json:
    """Return `event` with `changes` to its only choice, whose log probabilities are dropped."""
    choice = {name: value for name, value in event["choices"][0].items() if name != "text"}
    return event | {"choices": [choice | changes | {"logprobs": None}]}
