"""Stream the input rows of `check`, `rank` and `coherence`."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from incharacter.core.dialogue import Persona
from incharacter.core.errors import InputError
from incharacter.personas import load_persona


def load_default_persona(name: str | None, input_path: Path) -> Persona:
    """Load the persona `name`, which applies to the rows of `input_path` that have none."""
    if name == str(input_path) == "-":
        raise InputError("the persona and the rows can't both come from standard input")
    return Persona() if name is None else load_persona(name)


def is_regular_file(path: Path) -> bool:
    """Return whether `path` is a regular file, and so safe to read ahead.

    With a pipe, the writer may be blocked until it receives the previous row's result.
    """
    if str(path) == "-":
        return stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)
    return path.is_file()


def iter_batches[T](rows: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yield `rows` in lists of `size`. On an InputError, yield the pending rows and re-raise."""
    batch: list[T] = []
    try:
        for row in rows:
            batch.append(row)
            if len(batch) == size:
                yield batch
                batch = []
    except InputError:
        if batch:
            yield batch
        raise
    if batch:
        yield batch
