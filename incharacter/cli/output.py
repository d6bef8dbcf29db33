"""Command output: JSON for programs, and text with terminal control characters escaped."""

import json
import logging
import re
import sys

from incharacter.core.errors import InCharacterError

# Control characters, line separators, direction overrides and lone surrogates.
_UNSAFE_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def _escape_control_characters(text: str) -> str:
    return _UNSAFE_CHARACTERS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def escape_for_terminal(text: str) -> str:
    """Return `text` on one line, with control characters escaped."""
    return _escape_control_characters(" ".join(text.split()))


def print_json(value: object) -> None:
    """Print `value` as one line of JSON, flushed so that a program can wait for it."""
    print(_escape_control_characters(json.dumps(value, ensure_ascii=False)), flush=True)


def print_status(message: str) -> None:
    """Print `message` to standard error, so that standard output holds only results."""
    print(message, file=sys.stderr, flush=True)


class StatusHandler(logging.Handler):
    """Prints the library's log records as status lines."""

    def emit(self, record: logging.LogRecord) -> None:
        """Print `record` to standard error, with a prefix if it is an error."""
        prefix = "error: " if record.levelno >= logging.ERROR else ""
        print_status(prefix + _escape_control_characters(record.getMessage()))


def print_error(error: InCharacterError | OSError) -> None:
    """Print `error` to standard error as one line."""
    message = str(error)
    if isinstance(error, OSError) and error.strerror:
        message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    print_status(f"error: {escape_for_terminal(message)}")
