"""The temporary files of atomic writes, and the removal of those that a killed process left."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_MAX_NAME_LENGTH = 48  # a file name has at most 255 bytes, and a character up to 4
_PARTIAL_NAME = re.compile(r"(?P<partial>\.(?P<target>.+)\.\d+\.\d+\.partial)(\.lock)?", re.DOTALL)


@contextmanager
def reserve_partial_path(path: Path) -> Iterator[Path]:
    """Yield an unused path beside `path` for a file or directory, and delete it after the block.

    A lock marks it as in use. The system releases the lock of a killed process, whereas its
    process id may be reused, or belong to another container.
    """
    name = f".{path.name[:_MAX_NAME_LENGTH]}.{os.getpid()}.{secrets.randbits(32)}.partial"
    with _lock_partial_path(path.with_name(name), blocking=True) as partial_path:
        yield partial_path


def is_partial_file(path: Path) -> bool:
    """Return whether `path` is named like a partial file or its lock."""
    return bool(_PARTIAL_NAME.fullmatch(path.name))


def remove_stale_partial_files(directory: Path, target_name: str | None = None) -> None:
    """Delete the unlocked partial files in `directory`: all, or those of the file `target_name`."""
    for path in directory.glob(".*.partial*"):
        match = _PARTIAL_NAME.fullmatch(path.name)
        if match and (
            target_name is None or match["target"] in (target_name, target_name[:_MAX_NAME_LENGTH])
        ):
            # A held lock raises filelock.Timeout, which is an OSError.
            with suppress(OSError), _lock_partial_path(directory / match["partial"], False):
                pass


@contextmanager
def _lock_partial_path(partial_path: Path, blocking: bool) -> Iterator[Path]:
    """Hold the lock of `partial_path` during the block, then delete the file and its lock."""
    from filelock import FileLock  # slow to import

    lock_path = partial_path.with_name(f"{partial_path.name}.lock")
    lock = FileLock(lock_path)
    lock.acquire(blocking=blocking)
    try:
        try:
            yield partial_path
        finally:
            if partial_path.is_dir():
                shutil.rmtree(partial_path)
            else:
                partial_path.unlink(missing_ok=True)
    finally:
        lock.release()
        with suppress(OSError):
            lock_path.unlink()  # after the release, because Windows cannot delete an open file
