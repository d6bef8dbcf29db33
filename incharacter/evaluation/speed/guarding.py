"""Measure the audit's throughput and the server's memory growth."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import httpx2
import psutil

from incharacter.agents.agent import SHORTLIST_SIZE
from incharacter.core.dialogue import Dialogue, get_speaker_texts
from incharacter.core.messages import format_messages
from incharacter.core.progress import track_progress
from incharacter.evaluation.speed.baselines import CrossEncoderBaseline
from incharacter.evaluation.speed.comparisons import Stopwatch
from incharacter.evaluation.speed.process import ServerProcess, measure_command
from incharacter.nli.checker import iter_reply_cases


def time_audit(
    dialogues: Sequence[Dialogue], baseline: CrossEncoderBaseline, directory: Path
) -> dict[str, float | None]:
    """Time the `audit` command on `dialogues` and on a tenth of them, and `baseline` on that tenth.

    The input file is written in `directory`.
    """
    runs, subset = [], dialogues[: max(1, len(dialogues) // 10)]
    for batch in (subset, dialogues):
        rows = ({"persona": d.persona.facts, "messages": format_messages(d.turns)} for d in batch)
        (log_path := directory / "log.jsonl").write_text(
            "\n".join(map(json.dumps, rows)), encoding="utf-8"
        )
        runs.append(measure_command("audit", log_path))
    pairs = [
        (fact, case.reply)
        for dialogue in subset
        for case in iter_reply_cases(dialogue)
        for fact in (*case.persona.facts, *get_speaker_texts("bot", case.history))
    ]
    (stopwatch := Stopwatch()).time_call(partial(baseline.predict_labels, pairs))
    subset_turn_count, turn_count = (
        sum(len(get_speaker_texts("bot", d.turns)) for d in batch) for batch in (subset, dialogues)
    )
    small_run, large_run = runs
    return {
        "recipe_pass_ms": 1000 * SHORTLIST_SIZE * stopwatch.durations[0] / subset_turn_count,
        "audit_turns": turn_count,
        "audit_turns_a_second": turn_count / large_run.seconds,
        "audit_speedup": turn_count
        / large_run.seconds
        / (subset_turn_count / stopwatch.durations[0]),
        "audit_tenfold_time": large_run.seconds / small_run.seconds,
        "audit_tenfold_memory": large_run.peak_bytes / small_run.peak_bytes,
    }


def run_soak_test(dialogues: Sequence[Dialogue], request_count: int) -> dict[str, float]:
    """Return the server's resident memory after each quarter of `request_count` checks.

    The cases come from the first of `dialogues`. One request in 100 has an uncached reply.
    """
    cases = list(iter_reply_cases(dialogues[0]))
    sizes: dict[str, float] = {}
    with ServerProcess("serve") as server, httpx2.Client(timeout=600, trust_env=False) as client:
        for request_number in track_progress(range(1, request_count + 1), "Sending requests"):
            case = cases[request_number % len(cases)]
            body = {
                "persona": case.persona.facts,
                "history": [f"Hi, number {request_number}.", "", "Well?"],
                "reply": case.reply if request_number % 100 else f"{case.reply} {request_number}",
            }
            client.post(f"{server.url}/api/check", json=body).raise_for_status()
            if request_number % max(request_count // 4, 1) == 0:
                resident_bytes = psutil.Process(server.process.pid).memory_info().rss
                sizes[f"memory_mb_after_{request_number}"] = resident_bytes / 1e6
    return sizes
