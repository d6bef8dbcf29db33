"""Test the hub client against a local server, in subprocesses: it reads settings on import."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

REPOSITORY, COMMIT = "someone/tiny", "a" * 40
FILES = {"config.json": b"{}", "model.safetensors": b"w" * 5000, "pytorch_model.bin": b"pickle"}
CHECK_ARGUMENTS = ("-m", "incharacter", "check", "--input", "-")
FETCH_ARGUMENTS = (
    "-c",
    "from incharacter.zoo.hub import fetch_base_checkpoint;"
    "from incharacter.zoo.registry import resolve_model;"
    f"print(fetch_base_checkpoint(resolve_model('{REPOSITORY}', 'nli')))",
)


class HubRequestHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        path = self.path.partition("?")[0]
        name = path.rpartition("/")[2]
        if "/gated" in path or "/busy" in path:
            status, body = 403 if "/gated" in path else 429, b"{}"
        elif REPOSITORY not in path:
            status, body = 404, b"{}"
        elif "/tree/" in path:
            listing = [
                {
                    "type": "file",
                    "path": file_name,
                    "size": len(content),
                    "oid": hashlib.sha1(content).hexdigest(),
                }
                for file_name, content in FILES.items()
            ]
            status, body = 200, json.dumps(listing).encode()
        elif path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in FILES]
            model_info = {"id": REPOSITORY, "sha": COMMIT, "siblings": siblings}
            status, body = 200, json.dumps(model_info).encode()
        else:
            status, body = 200, FILES[name]
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        if status == 403:
            self.send_header("X-Error-Code", "GatedRepo")
        self.end_headers()
        return body

    def do_GET(self):
        body = self.do_HEAD()
        if self.path.endswith("safetensors") and not self.server.stalled.is_set():
            self.wfile.write(body[:100])
            self.server.stalled.set()
            self.rfile.read()  # blocks until the client disconnects
        else:
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    """A local hub server whose first download of weights stalls."""
    with ThreadingHTTPServer(("127.0.0.1", 0), HubRequestHandler) as server:
        server.stalled = threading.Event()
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def start_python(tmp_path):
    """Start Python as on a new machine, with the hub at `address`."""

    def start_process(address, *arguments, **extra_environment):
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {"HF_HOME": str(tmp_path / "hf"), "INCHARACTER_CACHE": str(tmp_path / "cache")}
        env |= {"HF_ENDPOINT": address, "INCHARACTER_DEVICE": "cpu", **extra_environment}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen([sys.executable, *arguments], env=env, text=True, **pipes)

    return start_process


def read_single_error(process):
    stdout, stderr = process.communicate('{"reply": "Hi."}')
    *progress, error = stderr.splitlines()
    assert (process.returncode, stdout) == (2, "")
    assert all(line.startswith("Fetching") for line in progress), stderr
    return error


@pytest.mark.parametrize("extra_environment", [{}, {"HF_HUB_OFFLINE": "1"}])
def test_first_run_without_a_network_reports_the_cause(
    start_python, closed_address, extra_environment
):
    assert "needs a network connection" in read_single_error(
        start_python(closed_address, *CHECK_ARGUMENTS, **extra_environment)
    )


def test_unknown_model_error_lists_the_choices(start_python, hub):
    error = read_single_error(
        start_python(hub.address, *CHECK_ARGUMENTS, "--nli", "nobody/nothing")
    )
    assert "Unknown model nobody/nothing" in error
    assert "checker" in error


@pytest.mark.parametrize(
    ("name", "advice"),
    [("gated", "Request access at https://huggingface.co/someone/gated"), ("busy", "HTTP 429")],
)
def test_gated_model_and_rate_limit_get_their_own_advice(start_python, hub, name, advice):
    error = read_single_error(
        start_python(hub.address, *CHECK_ARGUMENTS, "--nli", f"someone/{name}")
    )
    assert advice in error
    assert "HF_TOKEN" in error


def test_killed_download_is_resumed_and_then_loads_offline(start_python, hub, closed_address):
    with start_python(hub.address, *FETCH_ARGUMENTS) as first:
        stalled = hub.stalled.wait(120)
        first.kill()
    assert stalled
    for address in (hub.address, closed_address):
        stdout, stderr = start_python(address, *FETCH_ARGUMENTS).communicate()
        assert stdout, stderr
        file_sizes = {entry.name: entry.stat().st_size for entry in os.scandir(stdout.strip())}
        assert file_sizes == {"config.json": 2, "model.safetensors": 5000}
        assert ("Fetching" in stderr) == (address == hub.address)
