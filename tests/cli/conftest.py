import io
import json
import subprocess
import sys
from typing import NamedTuple

import pytest

from incharacter.cli.main import main


class CommandResult(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run a command in this process, in an empty directory."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments, stdin=""):
        source = tmp_path / ".stdin"
        source.write_bytes(stdin if isinstance(stdin, bytes) else stdin.encode())
        with io.TextIOWrapper(source.open("rb")) as stream, pytest.raises(SystemExit) as exit_info:
            monkeypatch.setattr(sys, "stdin", stream)
            main([str(argument) for argument in arguments])
        return CommandResult(exit_info.value.code, *capsys.readouterr())

    return run_command


@pytest.fixture
def start():
    """Start a command as a subprocess, with pipes on all three streams."""
    processes = []

    def start_command(*arguments, env=None):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-m", "incharacter", *map(str, arguments)]
        processes.append(subprocess.Popen(command, env=env, **pipes))
        return processes[-1]

    yield start_command
    for process in processes:
        with process:
            process.kill()
