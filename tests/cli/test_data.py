import gzip
import hashlib
import io
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from incharacter.core import limits
from incharacter.tasks import datasets
from incharacter.tasks.releases import RELEASES

# Each set's directory in `tiny_data`, then the format and path prefix of its official archive.
ARCHIVE_LAYOUTS = {
    "convai2": ("convai2", "tar", ""),
    "dnli": ("dialogue_nli", "zip", "dnli/dialogue_nli/"),
    "consistency": ("dialogue_nli_evaluation", "zip", "dialogue_nli_evaluation/"),
    "mutual": ("mutual", "tar", "MuTual-b90ceca/data/"),
    "decode": ("decode", "zip", "decode_v0.1/"),
}
HTML_PAGE = b"<!DOCTYPE html><html>Quota exceeded</html>"


def create_archive(files, archive_format):
    buffer = io.BytesIO()
    if archive_format == "zip":
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content)
        return buffer.getvalue()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return gzip.compress(buffer.getvalue(), mtime=0)


def read_tree(directory):
    files = (path for path in sorted(Path(directory).rglob("*")) if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def archives(tiny_data, monkeypatch):
    """Create small archives, and patch their checksums into `RELEASES`."""
    archive_by_name = {}
    for name, (directory, archive_format, prefix) in ARCHIVE_LAYOUTS.items():
        files = {
            prefix + path: content for path, content in read_tree(tiny_data / directory).items()
        }
        metadata_files = {f"{prefix}.DS_Store": b"\0", f"__MACOSX/{next(iter(files))}": b"\0"}
        archive_by_name[name] = create_archive(files | metadata_files, archive_format)
        checksum = RELEASES[name].sha256 and hashlib.sha256(archive_by_name[name]).hexdigest()
        monkeypatch.setitem(RELEASES, name, replace(RELEASES[name], sha256=checksum))
    return archive_by_name


@pytest.fixture
def fetch_release(cli, monkeypatch):
    """Fetch from a local server that sends each response in order, then repeats the last."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time.sleep", lambda _: None)
    responses = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            response = responses.pop(0) if len(responses) > 1 else responses[0]
            if isinstance(response, int):
                return self.send_error(response)
            body, content_length = (
                response if isinstance(response, tuple) else (response, len(response))
            )
            self.send_response(200)
            self.send_header("Content-Length", str(content_length))
            self.end_headers()
            return self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def run_fetch(name, *queued_responses, flags=()):
            responses[:] = queued_responses
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            return cli("data", "fetch", name, "--url", url, "--data", "data", *flags)

        run_fetch.queue_responses = lambda *queued_responses: (
            responses.extend(queued_responses) or f"http://127.0.0.1:{server.server_port}"
        )
        yield run_fetch
        server.shutdown()


@pytest.fixture
def import_archive(cli):
    def run_import(content, *flags):
        Path("download").write_bytes(content)
        return cli("data", "import", "download", "--data", "data", *flags)

    return run_import


@pytest.mark.parametrize("name", ARCHIVE_LAYOUTS)
@pytest.mark.parametrize("command", ["fetch", "import"])
def test_installed_release_matches_its_source_files(
    cli, fetch_release, import_archive, archives, tiny_data, name, command
):
    result = (
        fetch_release(name, archives[name])
        if command == "fetch"
        else import_archive(archives[name])
    )
    assert result.code == 0, result.err
    actual, expected = (
        cli("data", "list", name, "--json", "--data", d) for d in ("data", tiny_data)
    )
    assert actual.rows == expected.rows
    assert any(row["count"] for row in actual.rows)


@pytest.mark.parametrize("name", ["decode", "dnli"], ids=["web", "drive"])
def test_failed_transfer_is_retried(fetch_release, archives, name):
    complete_archive = archives[name]
    assert (
        fetch_release(
            name, 503, (complete_archive[:100], len(complete_archive)), complete_archive
        ).code
        == 0
    )


@pytest.mark.parametrize("name", ["decode", "dnli"], ids=["web", "drive"])
@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (404, "404"),
        (HTML_PAGE, "web page"),
        (b"PK other", "checksum"),
        ((b"PK", 99), "can't download"),
    ],
)
def test_failed_download_leaves_existing_data_unchanged(
    fetch_release, archives, name, response, cause
):
    fetch_release(name, archives[name])
    original_files = read_tree("data")
    result = fetch_release(name, response, flags=["--force"])
    assert (result.code, read_tree("data")) == (2, original_files)
    assert cause in result.err.splitlines()[-1]
    assert "127.0.0.1" in result.err.splitlines()[-1]


def test_fetch_continues_after_one_set_fails(cli, fetch_release, archives, monkeypatch):
    url = fetch_release.queue_responses(HTML_PAGE, archives["decode"])
    for name in ("mutual", "decode"):
        monkeypatch.setitem(RELEASES, name, replace(RELEASES[name], url=url))
    result = cli("data", "fetch", "mutual", "decode", "--data", "data")
    assert (result.code, [path.name for path in Path("data").iterdir()]) == (2, ["decode"])
    assert "error: mutual:" in result.err


def test_replacing_a_set_requires_force_and_preserves_other_files(
    fetch_release, import_archive, archives
):
    fetch_release("decode", archives["decode"])
    Path("data/decode/notes.txt").write_text("mine")
    assert "already" in fetch_release("decode", 500).err
    assert "--force" in import_archive(archives["decode"]).err
    partial_archive = create_archive(
        {"dev.jsonl": Path("data/decode/release/dev.jsonl").read_bytes()}, "zip"
    )
    assert "--unverified" in import_archive(partial_archive, "--force").err
    assert import_archive(partial_archive, "--force", "--unverified").code == 0
    assert list(read_tree("data")) == ["decode/notes.txt", "decode/release/dev.jsonl"]


def test_truncated_archive_is_rejected(import_archive, archives):
    uncompressed = gzip.decompress(archives["mutual"])
    invalid_archives = [uncompressed[:1024], HTML_PAGE, b""]
    for complete_archive in (archives["mutual"], archives["consistency"]):
        invalid_archives += [
            complete_archive[:size]
            for size in (3, len(complete_archive) // 2, len(complete_archive) - 4)
        ]
    for content in invalid_archives:
        result = import_archive(content)
        assert (result.code, read_tree("data")) == (2, {})
        assert "download is truncated" in result.err


def test_invalid_line_is_reported_and_existing_copy_is_preserved(import_archive, archives):
    import_archive(archives["consistency"])
    original_files = read_tree("data")
    valid_content = original_files["dialogue_nli_evaluation/release/valid_havenot.jsonl"]
    result = import_archive(
        create_archive({"valid_havenot.jsonl": valid_content + b"{oops\n"}, "zip"), "--force"
    )
    assert (result.code, read_tree("data")) == (2, original_files)
    assert "download/valid_havenot.jsonl, line 2" in result.err


@pytest.mark.parametrize("archive_format", ["tar", "zip"])
def test_path_traversal_is_rejected(import_archive, tmp_path, archive_format):
    for name in ("../valid_havenot.jsonl", str(tmp_path / "valid_havenot.jsonl")):
        assert "points outside" in import_archive(create_archive({name: b"{}"}, archive_format)).err
    assert not (tmp_path / "valid_havenot.jsonl").exists()


def test_oversized_or_unrecognized_archive_is_rejected(import_archive, archives, monkeypatch):
    assert "none of these sets" in import_archive(create_archive({"photo.jpg": b"x"}, "zip")).err
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 100)
    assert "the limit is 100" in import_archive(archives["decode"]).err
    assert read_tree("data") == {}


def test_list_reports_whole_partial_missing_and_damaged_splits(cli, tiny_data, monkeypatch):
    monkeypatch.setitem(datasets.DNLI_SPLITS, "train", 3)
    (tiny_data / "dialogue_nli/dialogue_nli_test.jsonl").unlink()
    (tiny_data / "dialogue_nli/dialogue_nli_verified_test.jsonl").write_text("[{")
    result = cli("data", "list", "dnli", "--data", tiny_data)
    assert [" ".join(line.split()[2:]) for line in result.out.splitlines()] == [
        "whole 3",
        "partial 3 of 16,500",
        "missing",
        "damaged",
    ]
    assert result.code == 2
    assert "incharacter data fetch dnli" in result.err
    assert "verified_test.jsonl, line 1" in result.err


def test_unknown_set_error_lists_valid_names(cli):
    assert "convai2, dnli" in cli("data", "list", "squad").err
