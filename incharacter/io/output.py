"""Write files atomically."""

import csv
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from incharacter.core.errors import InputError
from incharacter.io.partial_files import reserve_partial_path

_FORMULA_START = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


@contextmanager
def write_atomically(path: Path, private: bool = False) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the block succeeds.

    A symbolic link is followed. A stream, such as a FIFO, receives a copy and is not replaced.
    With `private`, the file is readable only by its owner, from its creation.
    """
    try:
        if is_stream(path):
            with tempfile.TemporaryDirectory() as directory:
                yield (spool_path := Path(directory) / "output")
                _copy_to_stream(spool_path, path)
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        with reserve_partial_path(target) as partial_path:
            if private:
                partial_path.touch(0o600, exist_ok=False)
            yield partial_path
            partial_path.replace(target)
    except OSError as error:
        raise InputError(
            f"can't write {path}: {error.strerror or error}. Check the path and the free space."
        ) from None


def is_stream(path: Path) -> bool:
    """Return whether `path` is a character device, a FIFO, or standard output or error."""
    return path.is_char_device() or path.is_fifo() or _find_standard_descriptor(path) is not None


def _find_standard_descriptor(path: Path) -> int | None:
    """Return 1 or 2 if `path` is standard output or error, which may be a redirected file."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def _copy_to_stream(source_path: Path, path: Path) -> None:
    descriptor = _find_standard_descriptor(path)
    # Reopening a redirected standard output by its path would truncate it.
    with (
        source_path.open("rb") as source,
        open(descriptor or path, "wb", closefd=descriptor is None) as stream,
    ):
        shutil.copyfileobj(source, stream)


def write_json(path: Path, value: object) -> None:
    """Write `value` to `path` as indented JSON."""
    with write_atomically(path) as partial_path:
        partial_path.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Iterable[object]], private: bool = False
) -> None:
    """Write `header` and `rows` to `path` for a spreadsheet: with a BOM, and formulas escaped.

    With `private`, the file is readable only by its owner.
    """
    with (
        write_atomically(path, private) as partial_path,
        partial_path.open("w", encoding="utf-8-sig", newline="") as stream,
    ):
        # Quoted, so that a spreadsheet that splits at semicolons starts no cell inside a text.
        writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(header)
        writer.writerows(map(_escape_formula, row) for row in rows)


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA_START.match(cell) else cell
