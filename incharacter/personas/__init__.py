"""The built-in personas, and loading one by its name or from a file."""

import os
from pathlib import Path

from incharacter.core.dialogue import Persona
from incharacter.core.errors import InputError
from incharacter.personas.reader import read_persona

__all__ = ["DEFAULT_PERSONA", "load_builtin_personas", "load_persona"]

DEFAULT_PERSONA = "nora"
_BUILTIN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.txt"))}


def load_builtin_personas() -> dict[str, Persona]:
    return {name: read_persona(path) for name, path in _BUILTIN.items()}


def load_persona(name_or_path: str | Path) -> Persona:
    """Return the persona for `name_or_path`: a built-in name, a file, or `-` for standard input."""
    given = str(name_or_path)
    # These os.path calls return where Path's raise: on `~nobody`, or a pasted paragraph.
    path = Path(os.path.expanduser(given))  # noqa: PTH111
    if given == "-" or (os.path.exists(path) and not path.is_dir()):  # noqa: PTH110
        return read_persona(path)
    if (name := given.strip().lower()) in _BUILTIN:
        return read_persona(_BUILTIN[name])
    raise InputError(
        f"there is no persona file or built-in persona called {given!r}. "
        f"Give the path of a file with one fact a line, or one of: {', '.join(_BUILTIN)}."
    )
