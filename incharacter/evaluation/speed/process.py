"""Run `incharacter` commands and servers as subprocesses, for rehearsals and benchmarks."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from threading import Thread
from typing import NamedTuple

import psutil

from incharacter.core.errors import InCharacterError

COMMAND = (sys.executable, "-P", "-m", "incharacter")
_SAMPLE_SECONDS = 0.05


class ProcessMeasurement(NamedTuple):
    """A finished process's wall-clock time and peak resident memory."""

    seconds: float
    peak_bytes: int


def measure_command(
    *arguments: object, stdin_text: str = "", command: Sequence[str] = COMMAND
) -> ProcessMeasurement:
    """Run `command` with `arguments` and `stdin_text`, and measure its time and peak memory."""
    start_time, peak = time.perf_counter(), 1
    with subprocess.Popen(
        [*command, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    ) as child:
        stderr_text, pending_input = None, stdin_text or None
        while stderr_text is None:
            with suppress(psutil.Error):
                peak = max(peak, psutil.Process(child.pid).memory_info().rss)
            with suppress(subprocess.TimeoutExpired):
                stderr_text = child.communicate(pending_input, _SAMPLE_SECONDS)[1]
            pending_input = None
    if child.returncode:
        raise InCharacterError(
            f"a timed command failed: {stderr_text.strip().rpartition(chr(10))[2]}"
        )
    return ProcessMeasurement(time.perf_counter() - start_time, peak)


class ServerProcess:
    """A context manager that runs the server command `arguments`, with no API keys set."""

    def __init__(self, *arguments: object) -> None:
        self._command = [*COMMAND, *map(str, arguments)]
        self._environment = {
            **os.environ,
            "INCHARACTER_API_KEY": "",
            "INCHARACTER_UPSTREAM_KEY": "",
        }
        self._port = "0"
        self.log: list[str] = []

    def __enter__(self) -> ServerProcess:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        """Start the server and wait until it listens. A restart reuses the first start's port."""
        self.process = subprocess.Popen(
            [*self._command, "--port", self._port],
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        assert self.process.stderr
        for line in self.process.stderr:
            self.log.append(line)
            if match := re.search(r": (http://\S+:(\d+))/", line):
                self.url, self._port = match.groups()
                self._reader = Thread(
                    target=self.log.extend, args=[self.process.stderr], daemon=True
                )
                self._reader.start()
                return
        self.process.wait()
        raise InCharacterError(f"the server did not start: {''.join(self.log[-1:])}")

    def kill(self) -> None:
        """Kill the server and wait for it to exit."""
        self.process.kill()
        self._reader.join()
        self.process.communicate()
