"""The stated limits, in a process whose memory and processor time are capped."""

import json
import subprocess
import sys
from functools import partial

import pytest

from incharacter.core import limits

resource = pytest.importorskip("resource")
CHECK, RANK, PERSONA = ("check", "--input"), ("rank", "--input"), ("check", "--persona")


def set_resource_limits(megabytes, seconds):
    resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (seconds,) * 2)


@pytest.fixture
def run_with_limits(tmp_path, monkeypatch):
    for name in ("INCHARACTER_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.setenv(name, "1")  # each thread's buffers count as memory
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    monkeypatch.setenv("INCHARACTER_DEVICE", "cpu")

    def run_command(command, content, megabytes=1000, seconds=30):
        (path := tmp_path / "input").write_text(content)
        return subprocess.run(
            [sys.executable, "-m", "incharacter", *command, path],
            capture_output=True,
            text=True,
            preexec_fn=partial(set_resource_limits, megabytes, seconds),
        )

    return run_command


def format_row(**fields):
    return json.dumps({"reply": "Hi."} | fields) + "\n"


TOO_LARGE = {
    "characters in reply": (CHECK, lambda: format_row(reply="a" * (limits.TEXT_CHARACTERS + 1))),
    "items in persona": (CHECK, lambda: format_row(persona=["a"] * (limits.PERSONA_FACTS + 1))),
    "items in history": (CHECK, lambda: format_row(history=["a"] * (limits.HISTORY_TURNS + 1))),
    "items in candidates": (RANK, lambda: format_row(candidates=["a"] * (limits.CANDIDATES + 1))),
    "bytes in a line": (CHECK, lambda: format_row(note="a" * limits.LINE_BYTES)),
    "nested too deeply": (CHECK, lambda: "[" * 1_000_000),
    "bytes in a persona file": (PERSONA, lambda: "a" * (limits.PERSONA_FILE_BYTES + 1)),
    "lines in a persona file": (PERSONA, lambda: "a\n" * (limits.PERSONA_FILE_BYTES // 2)),
}


@pytest.mark.parametrize("message", TOO_LARGE)
def test_input_over_a_limit_is_rejected_with_a_one_line_error(run_with_limits, message):
    command, content = TOO_LARGE[message]
    result = run_with_limits(command, content())
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr


def test_out_of_memory_prints_a_one_line_error(run_with_limits):
    result = run_with_limits(CHECK, '{"note": [' + "[]," * 30_000_000 + "[]]}", megabytes=700)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "out of memory" in result.stderr


def test_memory_does_not_grow_as_candidates_times_facts(run_with_limits, loaded_agent):
    facts = [f"I own coin {number}." for number in range(2_000)]
    result = run_with_limits(
        RANK, format_row(persona=facts, candidates=["Hello."] * 600), 1700, 200
    )
    assert result.returncode == 0, result.stderr
    assert sorted(json.loads(result.stdout)["order"]) == list(range(600))
