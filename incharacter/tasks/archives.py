"""Read tar and zip archives, and validate their member names."""

import gzip
import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import IO

from incharacter.core.errors import InputError

type Members = Iterator[tuple[str, IO[bytes]]]
_CORRUPTION_ERRORS = (
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    lzma.LZMAError,
    zlib.error,
)


@contextmanager
def open_archive(archive: Path) -> Iterator[Members]:
    """Yield an iterator over the name and content of each regular file in `archive`.

    Links and macOS metadata files are skipped.
    """
    with archive.open("rb") as stream:
        is_zip = stream.read(2) == b"PK"
    try:
        members = _iter_zip_members(archive) if is_zip else _iter_tar_members(archive)
        yield ((name, content) for name, content in members if _is_data_member(name, archive))
    except (*_CORRUPTION_ERRORS, EOFError):
        raise InputError(
            f"{archive} is truncated, corrupt, or not a tar or zip archive. Download it again."
        ) from None


def _iter_zip_members(archive: Path) -> Members:
    with zipfile.ZipFile(archive) as zip_file:
        for member in zip_file.infolist():
            if member.flag_bits & 1:
                raise InputError(f"{archive} is encrypted. Recreate it without a password.")
            if not member.is_dir() and not stat.S_ISLNK(member.external_attr >> 16):
                with zip_file.open(member) as content:
                    yield member.filename, content


def _iter_tar_members(archive: Path) -> Members:
    with tarfile.open(archive) as tar_file:
        for member in tar_file:
            if member.isfile() and (content := tar_file.extractfile(member)):
                yield member.name, content
        # tarfile treats truncation between two members as EOF. A complete archive ends in zeros,
        # and reading to its last byte makes the decompressor verify its checksum.
        tar_file.fileobj.seek(tar_file.offset)
        if tar_file.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError
        while tar_file.fileobj.read(1 << 20):
            pass


def _is_data_member(name: str, archive: Path) -> bool:
    """Return False if `name` is macOS metadata. Raise `InputError` if it escapes `archive`."""
    # Windows' rules cover both kinds of slash, and drive letters.
    path = PureWindowsPath(name)
    if path.anchor or ".." in path.parts:
        raise InputError(f"{archive} contains {name!r}, which points outside it. Use another copy.")
    return not (path.name.startswith("._") or {"__MACOSX", ".DS_Store"} & set(path.parts))
