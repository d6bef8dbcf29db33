"""Download an official release, with a progress bar, retries and checksum verification."""

from pathlib import Path

import gdown
import pooch
import requests

from incharacter.core.errors import InputError
from incharacter.tasks.install import create_staging_directory, install_release, is_official
from incharacter.tasks.releases import Release, SplitStatus

RETRY_COUNT = 2
_TIMEOUT_SECONDS = 30


def fetch_release(
    release: Release, data_directory: Path, url: str | None = None
) -> list[SplitStatus]:
    """Download `release`, install it in `data_directory` and return each split's status.

    `url` overrides the official URL with a mirror of the same archive.
    """
    url = url or release.url
    with create_staging_directory(data_directory) as staging_directory:
        archive = staging_directory / "archive"
        try:
            _download_archive(
                url, archive, _download_from_drive if release.on_drive else _download_over_http
            )
            _verify_archive(release, archive, url)
            return install_release(release, archive, data_directory)
        except InputError as error:
            raise InputError(str(error).replace(str(archive), url)) from None


def _download_archive(url: str, archive: Path, downloader: object) -> None:
    source = pooch.create(
        archive.parent,
        base_url="",
        registry={archive.name: None},
        urls={archive.name: url},
        retry_if_failed=RETRY_COUNT,
    )
    try:
        source.fetch(archive.name, downloader=downloader)
    except (requests.RequestException, ValueError) as error:
        raise InputError(
            f"can't download {url}: {_describe_error(error)}. Try again, or get the file another "
            "way and run `incharacter data import` on it."
        ) from None


def _download_over_http(url: str, path: str, source: pooch.Pooch) -> None:
    pooch.HTTPDownloader(progressbar=True, timeout=_TIMEOUT_SECONDS)(url, path, source)


def _download_from_drive(url: str, path: str, source: pooch.Pooch) -> None:
    try:
        with Path(path).open("wb") as stream:
            gdown.download(url, stream, use_cookies=False, timeout=_TIMEOUT_SECONDS)
    except gdown.DownloadError as error:
        raise ValueError(" ".join(str(error).split())) from error  # pooch retries on ValueError


def _describe_error(error: Exception) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server returned {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the response was truncated"
    if isinstance(error, requests.exceptions.SSLError):
        return "the server's certificate was not accepted"
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return "the server did not respond"
    return str(error).rstrip(".")


def _verify_archive(release: Release, archive: Path, url: str) -> None:
    with archive.open("rb") as stream:
        is_html = stream.read(1024).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
    if is_html:
        raise InputError(
            f"{url} sent a web page instead of the archive. Open it in a browser, and run "
            "`incharacter data import` on the file that you get."
        )
    if not is_official(release, archive):
        raise InputError(
            f"{url} sent a file whose SHA-256 checksum is not the official {release.sha256}. "
            "Try again, or set `url` to a mirror."
        )
