"""Decide, before a command does any work, whether it may write its outputs."""

import json
import os
import stat
import sys
import unicodedata
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from incharacter.core import limits
from incharacter.core.errors import InputError
from incharacter.io.output import is_stream
from incharacter.io.partial_files import remove_stale_partial_files

type Recognizer = Callable[[Path], bool]
"""Returns whether a non-empty file is this command's earlier output, judged by its content. An
OSError or a ValueError counts as False."""


@dataclass(frozen=True)
class Output:
    """A file that a command writes or deletes, or a directory in which it does."""

    path: Path
    is_own: Recognizer | None = None
    """Without a recognizer, an existing file is replaced only with `overwrite`."""
    is_directory: bool = False
    """Only a directory's type and permissions are checked. Each file in it is another `Output`."""
    refusal: str = "exists, and is not this command's earlier output"
    """What the error says of a file that `is_own` rejects."""


def require_writable_outputs(
    outputs: Iterable[Output], inputs: Iterable[Path | str | None], overwrite: bool
) -> None:
    """Raise InputError unless all `outputs` may be written, then remove their stale partial files.

    An existing file may be replaced if it is empty, if its recognizer accepts it, or with
    `overwrite`. Even with `overwrite`, an output may not be an input, another output, or
    unwritable. Files are compared by identity, so links and letter case make no difference.

    Args:
        outputs: Every destination, including derived ones such as a sibling page.
        inputs: The files and directories that the command reads, where `-` is standard input. None
            and names of no file, such as a built-in persona's, are ignored. A directory stands for
            every file under it, except this command's earlier outputs.
        overwrite: The value of `--overwrite`.
    """
    outputs = list(outputs)
    input_paths = [Path(os.path.expanduser(path)) for path in inputs if path]  # noqa: PTH111
    input_identities = set(map(_get_input_identity, input_paths))
    _require_distinct(outputs)
    foreign_outputs = []
    for output in outputs:
        path = output.path
        _require_writable(path, output.is_directory)
        if not path.is_file():
            continue
        identity = _get_identity(path)
        is_foreign = not (is_stream(path) or is_replaceable(output))
        if identity in input_identities or (
            is_foreign and identity in _iter_contained_identities(input_paths)
        ):
            raise InputError(f"{path} is an input of this command. Choose another output path.")
        if is_foreign:
            foreign_outputs.append(output)
    if foreign_outputs and not overwrite:
        raise InputError(
            f"{foreign_outputs[0].path} {foreign_outputs[0].refusal}. "
            "Choose another output path, or give `overwrite`."
        )
    for output in outputs:
        target = _resolve_path(output.path)
        if output.is_directory:
            remove_stale_partial_files(target)
        elif not is_stream(output.path):
            remove_stale_partial_files(target.parent, target.name)


def read_first_line(path: Path) -> str:
    """Return the first line of the UTF-8 file `path`, without a BOM or line ending."""
    with path.open("rb") as stream:
        return stream.readline(limits.LINE_BYTES).decode("utf-8-sig").rstrip("\r\n")


def starts_with_json_row(path: Path, keys: Collection[str]) -> bool:
    """Return whether the first line of `path` is a JSON object that has all of `keys`."""
    row = json.loads(read_first_line(path))
    return isinstance(row, dict) and all(key in row for key in keys)


def is_replaceable(output: Output) -> bool:
    """Return whether the existing file of `output` is empty, or its recognizer accepts it."""
    try:
        return not output.path.stat().st_size or bool(output.is_own and output.is_own(output.path))
    except OSError, ValueError, RecursionError:
        return False


def _require_distinct(outputs: Iterable[Output]) -> None:
    """Raise InputError if two of `outputs` are one file, or if one is below another that is a file.

    Paths that differ only in letter case count as one, as they are on macOS and Windows.
    """
    outputs = [output for output in outputs if not is_stream(output.path)]
    files: dict[Hashable, Output] = {}
    for output in sorted(outputs, key=lambda o: (len(_resolve_path(o.path).parts), o.is_directory)):
        target = _resolve_path(output.path)
        keys = [_get_identity(target) or _fold_case(target), _fold_case(target)]
        for key in (*keys, *map(_fold_case, target.parents)):
            if key in files:
                raise InputError(
                    f"two outputs would be written to {files[key].path}. Give each its own path."
                )
        if not output.is_directory:
            files |= dict.fromkeys(keys, output)


def _require_writable(path: Path, is_directory: bool) -> None:
    try:
        mode = path.stat().st_mode
    except FileNotFoundError, NotADirectoryError:
        mode = None
    except OSError as error:
        raise InputError(f"can't write {path}: {error.strerror}. Check the path.") from None
    if mode is not None:
        if is_directory and not stat.S_ISDIR(mode):
            raise InputError(f"{path} is a file. Give a directory.")
        if not is_directory and (stat.S_ISDIR(mode) or stat.S_ISBLK(mode)):
            raise InputError(f"{path} is a directory or a disk. Give a file name.")
        if not os.access(path, os.W_OK):
            raise InputError(f"can't write {path}: it is read-only. Check its permissions.")
        if is_directory or is_stream(path):
            return
    directory = next(parent for parent in _resolve_path(path).parents if parent.exists())
    if not (directory.is_dir() and os.access(directory, os.W_OK | os.X_OK)):
        raise InputError(f"can't write {path}: {directory} is not a writable directory")


def _resolve_path(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _fold_case(path: Path) -> str:
    return unicodedata.normalize("NFC", str(path)).casefold()


def _get_identity(file: Path | int) -> tuple[int, int] | None:
    """Return the device and inode of the path or descriptor `file`, or None if it has none."""
    with suppress(OSError, ValueError):
        status = os.stat(file)  # noqa: PTH116
        return status.st_dev, status.st_ino
    return None


def _get_input_identity(path: Path) -> tuple[int, int] | None:
    with suppress(OSError, ValueError, AttributeError):  # standard input may have no descriptor
        return _get_identity(sys.stdin.fileno() if str(path) == "-" else path)
    return None


def _iter_contained_identities(directories: Iterable[Path]) -> Iterator[tuple[int, int] | None]:
    for directory in directories:
        for parent, _, names in directory.walk():
            yield from (_get_identity(parent / name) for name in names)
