"""Measure a chat's peak memory in a subprocess, since the benchmark's process imports torch."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from incharacter.agents.agent import Agent
from incharacter.core.errors import ModelError


def measure_chat_peak_bytes(
    chats: Sequence[tuple[Sequence[str], Sequence[str]]], generator: str
) -> int | None:
    """Return the peak resident bytes of running `chats`, or None on an unsupported platform.

    Each chat is a persona's facts and the partner's messages. `generator` is the agent's option.
    """
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__, generator],
        input=json.dumps(chats),
        capture_output=True,
        text=True,
    )
    if child.returncode:
        cause = child.stderr.strip().rpartition("\n")[2] or "it was killed"
        raise ModelError(f"The chat subprocess failed: {cause}. Free some memory and try again.")
    peak: int | None = json.loads(child.stdout)
    return peak


def _get_peak_bytes() -> int | None:
    if sys.platform == "linux":
        # Not getrusage, whose figure on Linux starts from the parent's.
        status = Path("/proc/self/status").read_text(encoding="utf-8")
        return 1024 * int(status.partition("VmHWM:")[2].split()[0]) if "VmHWM" in status else None
    elif sys.platform == "darwin":  # noqa: RET505 (mypy needs the chain)
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    else:
        return None


def _run_chats() -> None:
    agent = Agent.load(generator=sys.argv[1])
    for facts, messages in json.load(sys.stdin):
        agent.reset(facts)
        for message in messages:
            agent.reply(message)
    json.dump(_get_peak_bytes(), sys.stdout)  # read by the parent process


if __name__ == "__main__":
    _run_chats()
