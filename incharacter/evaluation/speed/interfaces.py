"""Time the same work through Python, the command line, ParlAI and HTTP, interleaved."""

import json
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import httpx2

from incharacter.agents.agent import Agent
from incharacter.agents.coherence import CoherenceScorer
from incharacter.core.dialogue import Persona
from incharacter.core.messages import format_messages, parse_history
from incharacter.evaluation.chat import Script
from incharacter.evaluation.speed.comparisons import Stopwatch, clear_cache
from incharacter.evaluation.speed.process import COMMAND, ServerProcess
from incharacter.evaluation.speed.workload import Workload
from incharacter.personas.parser import parse_persona
from incharacter.reporting.report import Cell

InterfaceCall = Callable[[Any], object]
_ROW_COUNT = 12
_RETRIEVAL_ONLY = ("--generator", "none")  # a slow turn would hide an interface's overhead


@contextmanager
def _start_piped_command(*arguments: object) -> Iterator[Callable[[str], Any]]:
    """Start a command, and yield a function that sends a line and returns the parsed response."""
    command = [*COMMAND, *map(str, arguments)]
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, encoding="utf-8", **pipes) as process:

        def send_line(line: str) -> Any:
            assert process.stdin and process.stdout
            print(line, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield send_line


def _time_calls(
    feature: str, size: str, interfaces: Mapping[str, InterfaceCall], inputs: Sequence[Any]
) -> Iterator[dict[str, Cell]]:
    """Yield each interface's mean time. `inputs[0]` is a warm-up; the rest are uncached."""
    stopwatches = {name: Stopwatch() for name in interfaces}
    for value in inputs:
        for name, send in interfaces.items():
            stopwatches[name].time_call(partial(send, value))
    means = {
        name: 1000 * sum(w.durations[1:]) / len(w.durations[1:]) for name, w in stopwatches.items()
    }
    for name, mean in means.items():
        cells = {"ms": mean, "against Python": mean / means["Python"]}
        yield {"feature": feature, "input": size, "interface": name, **cells}


def _create_chat_interfaces(
    agent: Agent, persona: Persona, client: httpx2.Client, directory: Path, stack: ExitStack
) -> dict[str, InterfaceCall]:
    (path := directory / "persona.json").write_text(json.dumps(persona.facts), encoding="utf-8")
    history: list[str] = []

    def send_over_http(message: str) -> None:
        response = client.post(
            "reply", json={"persona": persona.facts, "history": [*history, message]}
        )
        history.extend([message, response.raise_for_status().json()["reply"]])

    clear_cache(agent)
    agent.reset(persona)
    send_over_pipe = stack.enter_context(
        _start_piped_command("chat", "--json", "--persona", path, *_RETRIEVAL_ONLY)
    )
    interfaces: dict[str, InterfaceCall] = {
        "Python": agent.reply,
        "CLI": send_over_pipe,
        "HTTP": send_over_http,
    }
    if find_spec("parlai"):
        from incharacter.agents.parlai import InCharacterAgent

        parlai_agent = InCharacterAgent({"persona": str(path), "generator": "none"})
        interfaces["ParlAI"] = lambda text: (
            parlai_agent.observe({"text": text}),
            parlai_agent.act(),
        )
    return interfaces


def _build_input_rows(workload: Workload, feature: str, large: bool) -> list[dict[str, Any]]:
    """Return input rows. A `large` one has 100 facts, 60 turns, a long reply or 60 candidates."""
    rows = []
    for index, example in enumerate(
        workload.examples[large * _ROW_COUNT :][:_ROW_COUNT] or workload.examples
    ):
        lines = workload.lines[200 * index :] + workload.lines
        row: dict[str, Any] = {
            "persona": workload.facts[:100] if large else example.persona.facts,
            "history": lines[:60]
            if large
            else format_messages(example.history or parse_history(["Hi."])),
            "reply": " ".join(lines[60:68]) if large else example.gold,
            "candidates": lines[68:128] if large else example.candidates,
        }
        fields = {"check": ("persona", "reply"), "rank": ("persona", "candidates")}
        rows.append({name: row[name] for name in ("history", *fields.get(feature, ["reply"]))})
    return (rows * 2)[: max(2, len(rows) // (4 if feature == "rank" else 1))]


def time_interfaces(agent: Agent, workload: Workload, directory: Path) -> list[dict[str, Cell]]:
    """Return a timing row for each feature, input size and interface on `workload`.

    `agent` serves the Python calls. Persona files are written in `directory`.
    """
    assert agent.checker
    calls: dict[str, Callable[..., object]] = {
        "check": agent.checker.check,
        "rank": agent.rank,
        "coherence": CoherenceScorer.load().score,
    }
    messages = [" ".join(m.split()) for script in workload.scripts for m in script.messages]
    chats = {
        "small": Script(workload.scripts[0].persona, ["Hello!", *messages]),
        "large": Script(
            parse_persona(workload.facts[:200]), ["Hello!", *workload.lines[-len(messages) :]]
        ),
    }
    results: list[dict[str, Cell]] = []
    with ServerProcess("serve", *_RETRIEVAL_ONLY) as server:
        client = httpx2.Client(base_url=f"{server.url}/api/", timeout=600, trust_env=False)
        for size, script in chats.items():
            with ExitStack() as stack:
                interfaces = _create_chat_interfaces(
                    agent, script.persona, client, directory, stack
                )
                results += _time_calls("chat", size, interfaces, script.messages)
        for feature, call in calls.items():
            with _start_piped_command(feature, "--input", "-") as send:
                interfaces = {
                    "Python": lambda row, call=call: call(**row),  # type: ignore[misc]
                    "CLI": lambda row, send=send: send(json.dumps(row)),  # type: ignore[misc]
                    "HTTP": partial(_post_json, client, feature),
                }
                for size in ("small", "large"):
                    results += _time_calls(
                        feature,
                        size,
                        interfaces,
                        _build_input_rows(workload, feature, size == "large"),
                    )
    return results


def _post_json(client: httpx2.Client, path: str, row: object) -> object:
    return client.post(path, json=row).raise_for_status().json()
