"""Read messages from standard input. Each is decoded separately, so an invalid one is not fatal."""

import sys
from collections.abc import Iterator

from incharacter.core import limits
from incharacter.core.errors import InputError


def read_piped_lines() -> Iterator[bytes]:
    """Yield the lines of standard input. Raises InputError for one over `limits.LINE_BYTES`."""
    while line := sys.stdin.buffer.readline(limits.LINE_BYTES + 1):
        limits.require_at_most(len(line), limits.LINE_BYTES, "bytes in a line")
        yield line


def decode_message(line: bytes) -> str:
    """Return `line` as text without its line ending. Raises InputError if it is not UTF-8."""
    try:
        return line.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise InputError("the message is not UTF-8 text. Send it as UTF-8.") from None
