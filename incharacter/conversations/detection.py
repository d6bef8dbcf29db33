"""Detect the syntax of a log from its name and its first bytes."""

import codecs
import io
import re
from collections.abc import Buffer
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

import ijson

from incharacter.conversations.fields import SPEAKER_FIELDS, TABLE_HEADERS, find_id, normalize_row
from incharacter.conversations.json_records import iter_json_values
from incharacter.conversations.turn_rows import is_turn_row
from incharacter.io.tables import has_header, is_table

_SAMPLE_BYTES = 65_536
_PARLAI_LINE = re.compile(rb"^(?:\w+:[^\t\n]*\t)*(?:text|labels):", re.M)
_CONVAI2_LINE = re.compile(rb"^\d+ (?:your persona:|.*\t)", re.M)
_JSON_LINE = re.compile(rb"^(?:\{.*\}|\[.*\])[ \r]*$", re.M)


class Syntax(Enum):
    """The notation of a file, which selects its parser."""

    BINARY = auto()
    PARQUET = auto()
    TABLE = auto()
    JSON_LINES = auto()
    JSON_ARRAY = auto()
    JSON_OBJECTS = auto()
    """Objects that each span several lines."""
    PARLAI_TEXT = auto()
    CONVAI2 = auto()


class _PrefixedStream(io.RawIOBase):
    """Reads `prefix`, then the rest of `stream`, since a pipe cannot seek back."""

    def __init__(self, prefix: bytes, stream: io.BufferedIOBase) -> None:
        self._prefix, self._stream = io.BytesIO(prefix), stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer, /) -> int:
        view = memoryview(buffer)
        # `readinto1` may block on a pipe although it has buffered data.
        data = self._prefix.read(len(view)) or self._stream.read1(len(view))
        view[: len(data)] = data
        return len(data)


def detect_syntax(path: Path, stream: io.BufferedIOBase) -> tuple[Syntax, io.BufferedIOBase]:
    """Return the syntax of `path`, which is open as `stream`, and a stream of all its bytes."""
    sample = bytearray(stream.readline(_SAMPLE_BYTES).removeprefix(codecs.BOM_UTF8))
    line = bytes(sample)
    while line.isspace() and len(sample) < _SAMPLE_BYTES:
        sample += (line := stream.readline(_SAMPLE_BYTES))
    # The writer of a pipe may wait for each row's result, so JSON Lines is not read ahead.
    if not is_table(path) and _is_object_line(line.strip()):
        syntax = Syntax.JSON_LINES
    else:
        sample += stream.read(_SAMPLE_BYTES)
        syntax = _classify_sample(path, bytes(sample).lstrip())
    return syntax, io.BufferedReader(_PrefixedStream(bytes(sample), stream))


def _is_object_line(line: bytes) -> bool:
    """Return whether `line` starts an object that does not continue on the next line."""
    is_continued = line.endswith((b"{", b"[", b",")) and len(line) < _SAMPLE_BYTES // 2
    return line.startswith(b"{") and not is_continued and line[1:2] not in (b"\0", b"\r")


def _classify_sample(path: Path, sample: bytes) -> Syntax:
    first_line, _, rest = sample.replace(b"\r", b"\n").partition(b"\n")
    first_line = first_line.rstrip()
    if sample.startswith(b"PAR1") and b"\0" in sample:
        return Syntax.PARQUET
    if b"\0" in first_line:
        return Syntax.BINARY
    if is_table(path):
        return Syntax.TABLE
    if sample.startswith((b"[", b"{")):
        # The last item of an array may be alone on its line, but no other item can.
        is_in_array = first_line.endswith(b"[") or (sample[:1], first_line[-1:]) == (b"[", b",")
        if len(_JSON_LINE.findall(rest)) > is_in_array or _is_message_list(first_line):
            return Syntax.JSON_LINES
        return Syntax.JSON_ARRAY if sample.startswith(b"[") else Syntax.JSON_OBJECTS
    if _PARLAI_LINE.search(sample):
        return Syntax.PARLAI_TEXT
    if _CONVAI2_LINE.search(sample):
        return Syntax.CONVAI2
    if _JSON_LINE.search(sample):
        return Syntax.JSON_LINES
    if has_header(sample.decode(errors="replace").splitlines(), TABLE_HEADERS):
        return Syntax.TABLE
    return Syntax.CONVAI2 if path.suffix.lower() == ".txt" else Syntax.JSON_LINES


def _is_message_list(line: bytes) -> bool:
    """Return whether `line` starts a list of messages, which is one conversation."""
    with suppress(ijson.JSONError, StopIteration, UnicodeDecodeError):
        if isinstance(first_item := next(iter_json_values(line, "item", buffer_size=64)), dict):
            row = normalize_row(first_item)
            return bool(row.keys() & SPEAKER_FIELDS) and is_turn_row(row) and not find_id(row)
    return False
