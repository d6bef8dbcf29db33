"""Directories of derived files: keyed by content, built atomically, and rebuilt when corrupt."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

_MANIFEST_FILE = "manifest.json"


def get_cache_root() -> Path:
    """Return INCHARACTER_CACHE or, by default, the platform's user cache directory."""
    return Path(os.environ.get("INCHARACTER_CACHE") or user_cache_path("incharacter"))


def compute_file_digest(path: Path) -> str:
    """Return the SHA-256 hex digest of the file at `path`."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def compute_content_key(*parts: object) -> str:
    """Return a short hash of `parts`, which must be JSON-serialisable."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def find_cache_entry(group: str, key: str) -> Path | None:
    """Return the directory of `key` in `group`, or None if it is missing or corrupt."""
    directory = get_cache_root() / group / key
    return directory if _is_intact(directory) else None


def delete_cache_entry(group: str, key: str) -> None:
    """Delete the directory of `key` in `group`, if it exists."""
    shutil.rmtree(get_cache_root() / group / key, ignore_errors=True)


def get_or_build_cache_entry(group: str, key: str, build: Callable[[Path], None]) -> Path:
    """Return the directory of `key` in `group`, calling `build` to fill it if necessary.

    A file lock ensures that only one of several concurrent processes builds it.
    """
    directory = get_cache_root() / group / key
    if _is_intact(directory):
        return directory
    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.with_suffix(".lock")):
        if _is_intact(directory):
            return directory
        for stale_directory in (directory, *directory.parent.glob(f"{key}.*.partial")):
            shutil.rmtree(stale_directory, ignore_errors=True)
        # The name has the pid, since a killed builder's child may still write to its directory.
        temporary_directory = directory.with_suffix(f".{os.getpid()}.partial")
        temporary_directory.mkdir()
        try:
            build(temporary_directory)
            manifest = {
                path.name: [path.stat().st_size, path.stat().st_mtime_ns, compute_file_digest(path)]
                for path in temporary_directory.iterdir()
            }
            (temporary_directory / _MANIFEST_FILE).write_text(json.dumps(manifest))
            temporary_directory.rename(directory)
        finally:
            shutil.rmtree(temporary_directory, ignore_errors=True)
    return directory


def _is_intact(directory: Path) -> bool:
    try:
        manifest = json.loads((directory / _MANIFEST_FILE).read_bytes())
        for name, (size, mtime_ns, digest) in manifest.items():
            stat = (directory / name).stat()
            # Hashing a model takes seconds, so a file is rehashed only if its mtime changed.
            is_modified = stat.st_mtime_ns != mtime_ns
            if stat.st_size != size or (
                is_modified and compute_file_digest(directory / name) != digest
            ):
                return False
    except OSError, ValueError, TypeError, AttributeError:
        return False
    return bool(manifest)
