import os
import subprocess
import sys
from pathlib import Path

import pytest

from incharacter.core.errors import InputError
from incharacter.io.output import write_atomically, write_json
from incharacter.io.overwrite import Output, require_writable_outputs, starts_with_json_row

STALLED_WRITER = """
import sys, pathlib
from incharacter.io.output import write_atomically
with write_atomically(pathlib.Path("out.txt")) as path:
    path.write_text("half")
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check_outputs(*names, inputs=(), overwrite=False):
    outputs = [Output(Path(name), lambda p: starts_with_json_row(p, ["own"])) for name in names]
    require_writable_outputs(outputs, inputs, overwrite)


@pytest.mark.parametrize("content", [b"notes", b'{"other": 1}', b"[1]", b"\xff\x00", b"[" * 10**5])
def test_only_own_or_empty_files_are_replaced_without_overwrite(content):
    Path("foreign").write_bytes(content)
    Path("own").write_text('{"own": 1}\n')
    Path("empty").touch()
    check_outputs("own", "empty", "new/file")
    check_outputs("foreign", overwrite=True)
    with pytest.raises(InputError, match=r"foreign exists.*`overwrite`"):
        check_outputs("own", "foreign")


@pytest.mark.parametrize("name", ["data/log", "data/../data/log", "symlink", "hardlink"])
@pytest.mark.parametrize("input_name", ["data/log", "data", "-"])
def test_an_input_is_never_replaced(monkeypatch, name, input_name):
    Path("data").mkdir()
    Path("data/log").write_text("text")
    Path("symlink").symlink_to("data/log")
    Path("hardlink").hardlink_to("data/log")
    with Path("data/log").open() as stream, pytest.raises(InputError, match="is an input"):
        monkeypatch.setattr(sys, "stdin", stream)
        check_outputs(name, inputs=[None, "june", input_name], overwrite=True)


def test_own_output_is_an_input_only_if_it_is_named():
    Path("own").write_text('{"own": 1}\n')
    check_outputs("own", inputs=["."])
    with pytest.raises(InputError, match="is an input"):
        check_outputs("own", inputs=["own"])


@pytest.mark.parametrize("second_name", ["a", "./a", "A", "link", "a/b"])
def test_two_outputs_are_never_one_file(second_name):
    Path("link").symlink_to("a")
    with pytest.raises(InputError, match="two outputs"):
        check_outputs("a", second_name, overwrite=True)


@pytest.mark.parametrize("name", ["file/below", "directory", "loop", "x" * 300])
def test_unwritable_destination_is_refused(name):
    Path("file").touch()
    Path("directory").mkdir()
    Path("loop").symlink_to("loop")
    with pytest.raises(InputError, match=r"can't write|is a directory"):
        check_outputs(name, overwrite=True)


def test_partial_files_are_removed_only_after_their_process_ends():
    command = [sys.executable, "-c", STALLED_WRITER]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        check_outputs("out.txt")
        assert [path.read_text() for path in Path().glob(".*.partial")] == ["half"]
        process.kill()
    Path(".out.txt.1.2.partial").touch()  # with no lock file
    Path(".out.txt.partial").touch()
    check_outputs("out.txt")
    assert [path.name for path in Path().iterdir()] == [".out.txt.partial"]


def test_a_private_file_is_private_before_its_first_byte():
    with write_atomically(Path("ids"), private=True) as path:
        assert (path.stat().st_mode & 0o777, path.stat().st_size) == (0o600, 0)
        path.write_text("id")
    assert Path("ids").stat().st_mode & 0o777 == 0o600


def test_links_and_fifos_are_written_through():
    os.mkfifo("fifo")
    Path("fifo-link").symlink_to("fifo")
    Path("file-link").symlink_to("file")
    check_outputs("fifo", "fifo-link", "file-link")
    with os.fdopen(os.open("fifo", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_json(Path("fifo-link"), 1)
        assert reader.read() == "1\n"
    write_json(Path("file-link"), 2)
    assert Path("fifo-link").is_fifo()
    assert Path("file-link").is_symlink()
    assert Path("file").read_text() == "2\n"


def test_redirected_standard_output_is_appended_to():
    Path("log").write_text("earlier\n")
    Path("link").symlink_to("log")
    code = "import pathlib, incharacter.io.output as o; o.write_json(pathlib.Path('link'), 1)"
    with Path("log").open("a") as stream:
        subprocess.run([sys.executable, "-c", code], stdout=stream, check=True)
    assert Path("log").read_text() == "earlier\n1\n"
