"""`incharacter data`: download, import and list the benchmark data sets."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from incharacter.cli import build, options
from incharacter.cli.output import escape_for_terminal, print_json, print_status
from incharacter.core.errors import InputError
from incharacter.core.progress import track_progress
from incharacter.io.overwrite import require_writable_outputs

if TYPE_CHECKING:
    from incharacter.tasks.releases import SplitStatus

app = typer.Typer(no_args_is_help=True, help="Download, import and list the benchmark data sets.")
app.command()(build.build_dnli)
app.command()(build.dnli_agreement)

Names = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[SET]...", help="convai2, dnli, consistency, mutual or decode. Default: all."
    ),
]
Force = Annotated[bool, typer.Option("--force", help="Replace a fetched or imported copy.")]


@app.command("fetch")
def fetch_sets(
    names: Names = None,
    data_directory: options.Data = None,
    url: Annotated[str | None, typer.Option(help="A mirror of one set's archive.")] = None,
    force: Force = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Download official releases."""
    from incharacter.tasks.datasets import data_folder
    from incharacter.tasks.download import fetch_release
    from incharacter.tasks.install import list_release_outputs
    from incharacter.tasks.releases import RELEASES, get_release

    directory, releases = (
        data_folder(data_directory),
        [get_release(name) for name in names or RELEASES],
    )
    if url and len(releases) != 1:
        raise InputError("--url is the URL of one archive, so it requires exactly one set name")
    errors, pending_releases = [], []
    for release in releases:
        if release.get_directory(directory).exists() and not (force or overwrite):
            print_status(
                f"{release.name} is already in {release.get_directory(directory)}. "
                "--force replaces it."
            )
        else:
            require_writable_outputs(list_release_outputs(release, directory), [], overwrite)
            pending_releases.append(release)
    for release in pending_releases:
        try:
            _print_statuses(fetch_release(release, directory, url))
        except InputError as error:  # the other sets are on other servers
            errors.append(f"{release.name}: {error}")
    if errors:
        raise InputError(" ".join(errors))


@app.command("import")
def import_archive(
    archive: Annotated[Path, typer.Argument(help="A release, as a tar or zip archive.")],
    data_directory: options.Data = None,
    unverified: Annotated[
        bool, typer.Option("--unverified", help="Accept an archive with another checksum.")
    ] = False,
    force: Force = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Install a local archive. The data set is detected from its file names."""
    from incharacter.tasks.datasets import data_folder
    from incharacter.tasks.install import (
        identify_releases,
        install_release,
        is_official,
        list_release_outputs,
    )

    directory, releases = data_folder(data_directory), identify_releases(archive)
    for release in releases:
        if not unverified and not is_official(release, archive):
            raise InputError(
                f"{archive} does not have the SHA-256 checksum of the official {release.name} "
                f"archive, {release.sha256}. If it is a repacked copy, add --unverified."
            )
        if release.get_directory(directory).exists() and not (force or overwrite):
            raise InputError(
                f"{release.get_directory(directory)} exists. Add --force to replace it."
            )
        require_writable_outputs(list_release_outputs(release, directory), [archive], overwrite)
    for release in releases:
        _print_statuses(install_release(release, archive, directory))


@app.command("list")
def list_sets(
    names: Names = None, data_directory: options.Data = None, as_json: options.Json = False
) -> None:
    """Read every split in the data directory, and count its examples."""
    from incharacter.tasks.builder.output import MANIFEST
    from incharacter.tasks.datasets import data_folder
    from incharacter.tasks.releases import RELEASES, get_release, inspect_splits

    directory, releases = (
        data_folder(data_directory),
        [get_release(name) for name in names or RELEASES],
    )
    print_status(f"Data directory: {escape_for_terminal(str(directory))}")
    statuses = list(
        track_progress(
            (
                split_status
                for release in releases
                for split_status in inspect_splits(release, directory)
            ),
            "Reading",
        )
    )
    if as_json:
        for split_status in statuses:
            print_json(asdict(split_status))
    else:
        _print_statuses(statuses)
    incomplete_sets = dict.fromkeys(
        split_status.dataset
        for split_status in statuses
        if split_status.status in ("missing", "partial")
    )
    if (directory / MANIFEST).exists():
        print_status("This is a custom build. The official counts are only for comparison.")
    elif incomplete_sets:
        data_arguments = ["--data", str(data_directory)] if data_directory else []
        arguments = escape_for_terminal(shlex.join([*incomplete_sets, *data_arguments]))
        print_status(f"Download the remaining splits with: incharacter data fetch {arguments}")
    if errors := [split_status.problem for split_status in statuses if split_status.problem]:
        raise InputError(" ".join(dict.fromkeys(errors)))


def _print_statuses(statuses: Sequence[SplitStatus]) -> None:
    for split_status in statuses:
        count = "" if split_status.count is None else f"{split_status.count:>7,}"
        if split_status.official_count not in (None, split_status.count):
            count += f" of {split_status.official_count:,}"
        print(
            f"{split_status.dataset:<12} {split_status.split:<20} "
            f"{split_status.status:<8} {count}".rstrip()
        )
