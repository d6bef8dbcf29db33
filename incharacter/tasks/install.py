"""Validate an archive's data and install it atomically in the data directory."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from incharacter.core import limits
from incharacter.core.cache import compute_file_digest
from incharacter.core.errors import InputError
from incharacter.core.progress import track_progress
from incharacter.io.lines import annotate_error_location
from incharacter.io.overwrite import Output
from incharacter.io.partial_files import reserve_partial_path
from incharacter.tasks.archives import open_archive
from incharacter.tasks.releases import RELEASES, Release, SplitStatus, inspect_splits


@contextmanager
def create_staging_directory(data_directory: Path) -> Iterator[Path]:
    """Yield a temporary directory that no loader searches.

    It is inside `data_directory`, so that a rename can complete the installation.
    """
    data_directory.mkdir(parents=True, exist_ok=True)
    with reserve_partial_path(data_directory / "incoming") as directory:
        directory.mkdir()
        yield directory


def list_release_outputs(release: Release, data_directory: Path) -> list[Output]:
    """Return the outputs of `install_release`, which replaces the release's whole directory."""
    directory = release.get_directory(data_directory)

    def is_member(path: Path) -> bool:
        return release.get_member_path(path.as_posix()) is not None

    return [Output(path, is_directory=True) for path in (data_directory, directory)] + [
        Output(path, refusal=f"would be deleted, and is not a file of {release.name}")
        for path in sorted(directory.rglob("*"))
        if path.is_file() and not is_member(path)
    ]


def identify_releases(archive: Path) -> list[Release]:
    """Return the releases that have files in `archive`. Raise `InputError` if there are none."""
    with open_archive(archive) as members:
        names = [name for name, _ in members]
    if releases := [
        release for release in RELEASES.values() if any(map(release.get_member_path, names))
    ]:
        return releases
    raise InputError(f"{archive} contains the files of none of these sets: {', '.join(RELEASES)}")


def is_official(release: Release, archive: Path) -> bool:
    """Return whether `archive` has the checksum of `release`, or no checksum is published."""
    return release.sha256 in (None, compute_file_digest(archive))


def install_release(release: Release, archive: Path, data_directory: Path) -> list[SplitStatus]:
    """Install `release` from `archive` in `data_directory`, and return each split's status.

    The release's directory is replaced only after every split is extracted and validated.
    """
    with create_staging_directory(data_directory) as staging_directory:
        extracted_directory = release.get_directory(staging_directory)
        _extract_archive(release, archive, extracted_directory)
        statuses = list(
            track_progress(
                inspect_splits(release, staging_directory), "Checking", len(release.splits)
            )
        )
        for split_status in statuses:
            if split_status.problem:
                raise InputError(
                    split_status.problem.replace(str(extracted_directory), str(archive))
                )
        if all(split_status.status == "missing" for split_status in statuses):
            raise InputError(
                f"{archive} contains no {release.name} files. Use the official archive."
            )
        _replace_directory(
            extracted_directory,
            release.get_directory(data_directory),
            staging_directory / "replaced",
        )
    return statuses


def _extract_archive(release: Release, archive: Path, directory: Path) -> None:
    total_bytes = 0
    with open_archive(archive) as members:
        for name, content in track_progress(members, "Unpacking"):
            if (relative_path := release.get_member_path(name)) is None:
                continue
            if (path := directory / relative_path).exists():
                raise InputError(
                    f"{archive} contains {relative_path} twice. Use the official archive."
                )
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as output_file, annotate_error_location(archive):
                while chunk := content.read(1 << 20):
                    total_bytes += output_file.write(chunk)
                    limits.require_at_most(
                        total_bytes, limits.UNPACKED_BYTES, "bytes when unpacked"
                    )


def _replace_directory(source: Path, target: Path, backup: Path) -> None:
    """Rename `source` to `target`. An existing `target` moves to `backup` until that succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        if target.exists():
            target.rename(backup)
        source.rename(target)
    finally:
        if backup.exists() and not target.exists():
            backup.rename(target)
