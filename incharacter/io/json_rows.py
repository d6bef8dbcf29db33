"""Read JSON and JSON Lines files."""

import json
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from incharacter.core.errors import InputError
from incharacter.io.lines import annotate_error_location, read_lines
from incharacter.io.records import Row


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    """Parse `text`, which starts at line `first_line` of `path`."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line_number, cause = first_line + error.lineno - 1, f"{error.msg} at column {error.colno}"
    except RecursionError, ValueError:
        line_number, cause = first_line, "nested too deeply, or a number is too long"
    with annotate_error_location(path, line_number):
        raise InputError(f"not valid JSON: {cause}")


def read_json_rows[T](path: Path, parse: Callable[[Row], T]) -> Iterator[T]:
    """Apply `parse` to each object in `path`: JSON Lines, one array, or one indented object."""
    lines = read_lines(path)
    for line_number, line in lines:
        if not line.strip():
            continue
        if line.lstrip().startswith("[") or line.strip() == "{":
            line = "\n".join(chain([line], (next_line for _, next_line in lines)))
        value = parse_json(line, path, line_number)
        for item_number, row in enumerate(value if isinstance(value, list) else [value], 1):
            with annotate_error_location(
                path, line_number, item_number=None if row is value else item_number
            ):
                yield parse(require_object(row))


def require_object(value: object) -> Row:
    """Return the decoded JSON `value` if it is an object."""
    if not isinstance(value, dict):
        raise InputError(f"expected a JSON object, not {type(value).__name__}")
    return value
