import json
import os
import shlex
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest
from hypothesis import given
from hypothesis import strategies as st

from incharacter.cli.output import escape_for_terminal

ROW = json.dumps({"reply": "Café ☕", "persona": ["I like tea."]}, ensure_ascii=False) + "\n"


def get_imported_modules(*arguments, stdin=""):
    command = [sys.executable, "-X", "importtime", "-m", "incharacter", *arguments]
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_version_option_prints_the_package_version(cli):
    assert cli("--version") == (0, f"incharacter {version('incharacter')}\n", "")


def test_help_imports_no_model_library():
    imported = get_imported_modules("--help")
    assert "typer" in imported
    assert not imported & {"torch", "transformers", "onnxruntime", "faiss", "tokenizers"}


def test_a_warm_chat_does_not_import_torch(loaded_agent):
    imported = get_imported_modules("chat", "--json", stdin="Hello!\n")
    if "onnxruntime" not in imported:
        pytest.skip("this machine runs its models on a GPU")
    assert "torch" not in imported


def test_os_error_prints_one_line(cli, tmp_path):
    (tmp_path / "file").touch()
    rows = '{"message": "Hi", "reply": "Hello"}'
    code, _, err = cli("index", "-", "--out", "file/bank", stdin=rows)
    assert (code, err.count("\n")) == (2, 1)
    assert err.startswith("error: can't write file/bank: ") and "not a writable directory" in err


def test_output_is_flushed_as_utf8_and_sigint_exits_cleanly(start, loaded_agent):
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONIOENCODING": "ascii"}
    process = start("check", "--input", "-", env=os.environ | ascii_locale)
    for _ in range(2):
        process.stdin.write(ROW.encode())
        process.stdin.flush()
        assert "Café ☕".encode() in process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert b"Traceback" not in process.stderr.read()


def test_a_closed_pipe_is_silent(start, loaded_agent):
    process = start("check", "--input", "-")
    process.stdout.close()
    process.stdin.write(ROW.encode())
    process.stdin.close()
    assert process.stderr.read() == b""


@given(st.text(st.characters()))
def test_printable_text_is_one_line_without_terminal_codes(text):
    escaped = escape_for_terminal(f"\x1b[2J{text}\x9b\n.")
    assert len(escaped.encode().decode().splitlines()) == 1
    assert not {"\x1b", "\x9b", "\x07", "\x08"} & set(escaped)


@pytest.mark.parametrize(
    "command", ["study create s", "index log.csv --out b", "audit log.csv --out o.jsonl"]
)
def test_full_disk_prints_an_error_and_a_rerun_succeeds(cli, loaded_agent, tmp_path, command):
    (tmp_path / "log.csv").write_text(f"message,reply\nHi,{'Hello there. ' * 200}\n")
    shell_command = f"ulimit -f 1; exec {shlex.quote(sys.executable)} -B -m incharacter {command}"
    result = subprocess.run(["sh", "-c", shell_command], capture_output=True, text=True)
    assert result.returncode == 2 and "free space" in result.stderr
    assert "Traceback" not in result.stderr
    assert cli(*command.split()).code == 0
