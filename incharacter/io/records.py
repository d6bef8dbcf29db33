"""Fields of a record from a JSON or table file."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from incharacter.core.errors import InputError

type Row = dict[str, Any]


@lru_cache(maxsize=1024)
def normalize_field_name(name: str) -> str:
    """Return `name` in snake case: "Dialogue ID" and "dialogueId" both give "dialogue_id"."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])|-", " ", name)
    return "_".join(spaced_name.lower().split())


def get_field(row: Mapping[str, Any], *names: str) -> Any:
    """Return the value of the first of `names` that `row` has, in any letter case."""
    normalized_row = {normalize_field_name(key): value for key, value in row.items()}
    for name in names:
        if normalized_row.get(name) is not None:
            return normalized_row[name]
    raise InputError(f'the field "{names[0]}" is missing')


def require_format(stored_format: object, newest_format: int, source: object) -> None:
    """Raise InputError, naming `source`, unless `stored_format` is from 1 to `newest_format`."""
    if type(stored_format) is not int or stored_format < 1:
        raise InputError(f"{source} has no format number. It is damaged, or not from incharacter.")
    if stored_format > newest_format:
        raise InputError(
            f"{source} has format {stored_format}; this release reads up to {newest_format}. "
            "Upgrade incharacter."
        )
