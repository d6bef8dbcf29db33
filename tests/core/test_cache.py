import os
import subprocess
import sys

import pytest

from incharacter.core.cache import get_or_build_cache_entry

BUILDER_SCRIPT = """
import sys
from incharacter.core.cache import get_or_build_cache_entry

def build(directory):
    (directory / "data").write_text("partial")
    print("building", flush=True)
    sys.stdin.read()
    (directory / "data").write_text("complete")

print("requesting", flush=True)
print((get_or_build_cache_entry("group", "key", build) / "data").read_text())
"""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("INCHARACTER_CACHE", str(tmp_path))


def build_entry(directory):
    (directory / "data").write_text("complete")


def read_entry():
    return (get_or_build_cache_entry("group", "key", build_entry) / "data").read_text()


def start_builder(*expected_lines):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen([sys.executable, "-c", BUILDER_SCRIPT], **pipes)
    assert tuple(process.stdout.readline().strip() for _ in expected_lines) == expected_lines
    return process


def test_intact_entry_is_not_rebuilt_when_its_mtime_changes():
    directory = get_or_build_cache_entry("group", "key", build_entry)
    os.utime(directory / "data", (1, 1))
    assert (
        get_or_build_cache_entry("group", "key", lambda _: pytest.fail("built again")) == directory
    )


@pytest.mark.parametrize("content", [None, "", "c0mplete", "[]", "{}"])
@pytest.mark.parametrize("name", ["data", "manifest.json"])
def test_corrupt_entry_is_rebuilt(name, content):
    path = get_or_build_cache_entry("group", "key", build_entry) / name
    if content is None:
        path.unlink()
    else:
        path.write_text(content)
        os.utime(path, (1, 1))  # the mtime must differ from that of the build
    build_calls = []
    get_or_build_cache_entry(
        "group", "key", lambda directory: build_calls.append(build_entry(directory))
    )
    assert build_calls
    assert read_entry() == "complete"


def test_interrupted_build_leaves_no_files(tmp_path):
    def build_and_interrupt(directory):
        (directory / "data").write_text("partial")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        get_or_build_cache_entry("group", "key", build_and_interrupt)
    assert not list(tmp_path.rglob("data"))
    assert read_entry() == "complete"


def test_killed_build_is_cleaned_up_by_the_next(tmp_path):
    with start_builder("requesting", "building") as process:
        process.kill()
    assert read_entry() == "complete"
    assert len(list(tmp_path.rglob("data"))) == 1


def test_only_one_of_two_concurrent_processes_builds():
    with start_builder("requesting", "building") as first, start_builder("requesting") as second:
        assert [process.communicate()[0] for process in (first, second)] == ["complete\n"] * 2
