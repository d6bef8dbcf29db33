"""Access to the fields of untrusted JSON values."""

import json
import re
from collections.abc import Mapping
from typing import Any

from incharacter.core.errors import InputError

type JsonObject = Mapping[str, Any]

_JSON_START = re.compile(r"""\s*(?:(?:\[\s*)?\{\s*["'}]|\[\s*\]\s*\Z|"(?:\[\s*)?\{\\")""")


def get_object(value: object, *path: str) -> JsonObject:
    """Return the object at `path` in `value`, or an empty one if there is none."""
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value if isinstance(value, Mapping) else {}


def get_first(record: JsonObject, *keys: str) -> Any:
    """Return the first value of `keys` that is not null or empty, or None."""
    return next((record[key] for key in keys if record.get(key)), None)


def get_string(record: JsonObject, *keys: str) -> str:
    """Return the first value of `keys` that is an integer or a non-empty string, or ""."""
    values = (record.get(key) for key in keys)
    return next((str(value) for value in values if type(value) in (str, int) and value != ""), "")


def require_object(value: object, description: str) -> JsonObject:
    """Return `value` if it is an object. `description` names it in errors."""
    if not isinstance(value, Mapping):
        raise InputError(f"{description} must be an object, not {type(value).__name__}")
    return value


def require_objects(value: object, description: str) -> list[JsonObject]:
    """Return `value` if it is a list of objects, or [] for null."""
    if not isinstance(value, list | None):
        raise InputError(f"{description} must be a list, not {type(value).__name__}")
    return [require_object(item, f"each item of {description}") for item in value or ()]


def decode_json(value: object, description: str) -> Any:
    """Return `value`, parsed if it is a string that holds a JSON object or a list of objects."""
    while isinstance(value, str) and _JSON_START.match(value):
        try:
            value = json.loads(value)
        except ValueError:
            raise InputError(f"{description} is truncated or invalid JSON") from None
    return value
