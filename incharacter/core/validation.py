"""Type and size checks for values from callers and files."""

from collections.abc import Sequence
from typing import Any

from incharacter.core import limits
from incharacter.core.errors import InputError


def require_text(value: object, description: str) -> str:
    """Return `value` if it is a string within the size limit. `description` names it in errors."""
    if not isinstance(value, str):
        raise InputError(f"{description} must be text, not {type(value).__name__}")
    limits.require_at_most(len(value), limits.TEXT_CHARACTERS, f"characters in {description}")
    return value


def require_list(value: object, description: str, limit: int) -> Sequence[Any]:
    """Return `value` if it is a list of at most `limit` items. `description` names it in errors."""
    if isinstance(value, str | bytes) or not isinstance(value, Sequence):
        raise InputError(f"{description} must be a list, not {type(value).__name__}")
    limits.require_at_most(len(value), limit, f"items in {description}")
    return value
