"""Stream the records of JSON Lines, or of a JSON document of any size."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import ijson

from incharacter.core.errors import InputError
from incharacter.io.json_rows import parse_json
from incharacter.io.lines import ErrorHandler, NumberedLines, annotate_error_location

_MAX_DEPTH = 1_000
_DEPTH_CHANGES = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


class Record(NamedTuple):
    """A decoded `value`, which ends at `line`."""

    line: int
    value: Any
    item_number: int | None = None
    """Its position from 1, if it is an item of an array."""


class _LineCountingStream:
    """Returns at most one line for each read, so that `line_number` is the parser's position."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream, self.line_number, self._is_at_line_start = stream, 0, True

    def read(self, size: int) -> bytes:
        if data := self._stream.readline(size):
            self.line_number += self._is_at_line_start
            self._is_at_line_start = data.endswith(b"\n")
        return data


def iter_json_values(source: object, prefix: str, buffer_size: int = 65_536) -> Iterator[Any]:
    """Yield the values at the ijson `prefix` of `source`, which is bytes or a binary stream."""
    events = ijson.basic_parse(source, buf_size=buffer_size, multiple_values=True)
    yield from ijson.items(ijson.parse(_limit_depth(events)), prefix)


def _limit_depth(events: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Yield `events` up to `_MAX_DEPTH`, since ijson's memory is quadratic in the depth."""
    depth = 0
    for event in events:
        if (depth := depth + _DEPTH_CHANGES.get(event[0], 0)) > _MAX_DEPTH:
            raise ijson.JSONError("nested too deeply")
        yield event


def iter_line_records(
    path: Path, lines: NumberedLines, on_error: ErrorHandler | None
) -> Iterator[Record]:
    """Yield the value of each nonblank one of `lines`. `on_error` receives the invalid lines."""
    for line_number, line in lines:
        try:
            if line.strip():
                yield Record(line_number, parse_json(line, path, line_number))
        except InputError as error:
            if on_error is None:
                raise
            on_error(error)


def iter_document_records(
    path: Path, stream: io.BufferedIOBase, is_array: bool
) -> Iterator[Record]:
    """Yield the values in `stream`, or their items if `is_array`. A syntax error is fatal."""
    counter = _LineCountingStream(stream)
    try:
        values = iter_json_values(counter, "item" if is_array else "")
        for item_number, value in enumerate(values, 1):
            yield Record(counter.line_number, value, item_number if is_array else None)
    except (ijson.JSONError, UnicodeDecodeError) as error:
        cause = error.args[0]
        cause = cause.decode(errors="replace") if isinstance(cause, bytes) else str(error)
        cause = cause.partition("\n")[0].rstrip(".")
        with annotate_error_location(path, counter.line_number):
            raise InputError(
                f"not valid JSON ({cause}), so the rest of this file could not be read"
            ) from None
