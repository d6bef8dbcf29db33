"""Run a third-party server for a test."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx2
import pytest

_STARTUP_TIMEOUT_SECONDS = 300


@contextmanager
def run_server(command, health_path, log_path, **environment):
    """Run `command` on a free loopback port, and yield its URL once `health_path` succeeds."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + _STARTUP_TIMEOUT_SECONDS
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    with (
        log_path.open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | environment) as process,
    ):
        try:
            while not _is_healthy(url + health_path):
                if process.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"{command} did not start:\n{log_path.read_text()[-2000:]}")
                time.sleep(0.2)
            yield url
        finally:
            process.kill()


def _is_healthy(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(url).is_success
    return False
