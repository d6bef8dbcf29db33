"""Read a text file by lines, with errors that name the file and the line."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from incharacter.core import limits
from incharacter.core.errors import InputError

type ErrorHandler = Callable[[InputError], None]
"""Receives the error of an invalid record. A reader that has a handler skips that record."""
type NumberedLines = Iterable[tuple[int, str]]


@contextmanager
def annotate_error_location(
    path: Path,
    line_number: int | None = None,
    on_error: ErrorHandler | None = None,
    item_number: int | None = None,
) -> Iterator[None]:
    """Prefix an InputError with `path`, `line_number` and an array's `item_number`.

    The error keeps its class. It is passed to `on_error`, or else raised.
    """
    try:
        yield
    except InputError as error:
        name = "standard input" if str(path) == "-" else path
        line = f", line {line_number}" if line_number else ""
        item = f"item {item_number}: " if item_number else ""
        error.args = (f"{name}{line}: {item}{error}",)
        if on_error is None:
            raise error from None
        on_error(error)


@contextmanager
def open_input(path: Path) -> Iterator[io.BufferedIOBase]:
    """Open `path`, or standard input for `-`, to read bytes."""
    if str(path) == "-":
        yield cast("io.BufferedIOBase", sys.stdin.buffer)
        return
    try:
        stream = path.open("rb")
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}. Check the path.") from None
    with stream:
        yield stream


def read_lines(path: Path, on_error: ErrorHandler | None = None) -> Iterator[tuple[int, str]]:
    """Yield each line of `path` with its number, and without its line ending.

    The path `-` is standard input. `on_error` receives the lines that are not UTF-8.
    """
    with open_input(path) as stream:
        yield from iter_lines(path, stream, on_error)


def iter_lines(
    path: Path, stream: io.BufferedIOBase, on_error: ErrorHandler | None = None
) -> Iterator[tuple[int, str]]:
    """Yield the lines of `path`, which is open as `stream`, as `read_lines` does."""
    line_number = 0
    while chunk := stream.readline(limits.LINE_BYTES + 1):
        with annotate_error_location(path, line_number + 1):
            limits.require_at_most(len(chunk), limits.LINE_BYTES, "bytes in a line")
        for line in chunk.splitlines():
            line_number += 1
            with annotate_error_location(path, line_number, on_error):
                yield line_number, decode_line(line)


def decode_line(line: bytes) -> str:
    """Return `line` decoded as UTF-8, without a byte-order mark."""
    try:
        return line.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save the file as UTF-8.") from None
