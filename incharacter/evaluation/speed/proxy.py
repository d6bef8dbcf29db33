"""Measure the proxy: its latency, the consistent replies that it changes, and its fairness."""

import statistics
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count, cycle, islice
from operator import itemgetter

import psutil

from incharacter.core.dialogue import Dialogue
from incharacter.core.messages import format_messages
from incharacter.core.progress import track_progress
from incharacter.evaluation.speed.comparisons import Stopwatch
from incharacter.evaluation.stub_upstream import ProxyHarness, RequestBody, run_proxy
from incharacter.nli.checker import Case, iter_reply_cases

_LARGE_REPLY_CHARACTERS, _LARGE_FACT_COUNT = 20_000, 300
_CHARACTERS_PER_CASE = 200  # a workload of under 100 replies has a shorter large reply
_SMALL_CHECK_COUNT, _SMALL_CHECK_INTERVAL_SECONDS = 20, 0.1
_SHORT_STREAM_SENTENCES = 150
_CLOCK_TICK_SECONDS = 0.01


def measure_proxy(
    dialogues: Sequence[Dialogue], roleplay_cases: Sequence[Case]
) -> dict[str, float]:
    """Return the proxy's figures on the replies of `dialogues` and of `roleplay_cases`.

    All of them are consistent, so every change is a false positive.
    """
    cases = [case for dialogue in dialogues for case in iter_reply_cases(dialogue)]
    with run_proxy(itemgetter("replay")) as harness:
        figures = _time_replies(harness, cases)
        figures |= _time_small_checks(harness, cases) | _time_streams(harness, len(cases))
        return figures | _count_changes(harness, roleplay_cases)


def _build_request(case: Case, is_streamed: bool = False) -> RequestBody:
    system = {"role": "system", "content": "\n".join(case.persona.facts)}
    messages = [system, *format_messages(case.history)]
    return {"messages": messages, "replay": case.reply, "stream": is_streamed}


def _time_replies(harness: ProxyHarness, cases: Sequence[Case]) -> dict[str, float]:
    added_seconds = []
    for case in cases:
        body, stopwatch = _build_request(case), Stopwatch()
        stopwatch.time_call(partial(harness.client.post, harness.upstream_url, json=body))
        if stopwatch.time_call(partial(harness.complete, body)).text == case.reply:
            added_seconds.append(stopwatch.durations[1] - stopwatch.durations[0])
    return {
        "proxy_replies": len(cases),
        "proxy_changed": 1 - len(added_seconds) / len(cases),
        "proxy_added_ms": 1000 * sum(added_seconds) / max(len(added_seconds), 1),
    }


def _count_changes(harness: ProxyHarness, cases: Sequence[Case]) -> dict[str, float]:
    if not cases:
        return {}
    changes = [
        [harness.complete(_build_request(case, flag)).text != case.reply for flag in (False, True)]
        for case in track_progress(cases, "Replaying role-play")
    ]
    whole_rate, streamed_rate = map(statistics.fmean, zip(*changes, strict=True))
    return {
        "roleplay_replies": len(cases),
        "roleplay_changed": whole_rate,
        "roleplay_changed_streamed": streamed_rate,
    }


def _time_small_checks(harness: ProxyHarness, cases: Sequence[Case]) -> dict[str, float]:
    """Time small, uncached checks on an idle server, and while large checks run back to back."""
    url, numbers = f"{harness.proxy.url}/api/check", count()
    facts = [fact for case in cases for fact in case.persona.facts]

    def time_small_checks() -> float:
        stopwatch = Stopwatch()
        for number in islice(numbers, _SMALL_CHECK_COUNT):
            time.sleep(_SMALL_CHECK_INTERVAL_SECONDS)
            body = {"persona": ["I have two dogs."], "reply": f"I walk my dogs {number} miles."}
            stopwatch.time_call(partial(harness.client.post, url, json=body)).raise_for_status()
        return statistics.fmean(stopwatch.durations)

    idle_seconds = time_small_checks()
    length = min(_LARGE_REPLY_CHARACTERS, _CHARACTERS_PER_CASE * len(cases))
    with ThreadPoolExecutor(1) as pool:
        small_checks = pool.submit(time_small_checks)
        while not small_checks.done():
            number = next(numbers)
            sentences = (f"Day {number}.{i}: {case.reply}" for i, case in enumerate(cycle(cases)))
            persona = [f"{f} ({i})" for i, f in enumerate(islice(cycle(facts), _LARGE_FACT_COUNT))]
            reply = " ".join(islice(sentences, length))[:length]
            harness.client.post(url, json={"persona": persona, "reply": reply}).raise_for_status()
    return {
        "small_check_idle_ms": 1000 * idle_seconds,
        "small_check_slowdown": small_checks.result() / idle_seconds,
    }


def _time_streams(harness: ProxyHarness, max_sentence_count: int) -> dict[str, float]:
    """Compare the proxy's CPU time for an uncached stream and for one ten times as long."""
    process = psutil.Process(harness.proxy.process.pid)
    sentences: Iterator[str] = (f"The dogs trot past tree number {n}." for n in count(1000))
    cpu_seconds = []
    short_count = min(_SHORT_STREAM_SENTENCES, max_sentence_count)
    for sentence_count in (short_count, 10 * short_count):
        reply = " ".join(islice(sentences, sentence_count))
        case = Case.of(reply, ["I have two dogs.", "I live in Oslo."], ["Tell me about your walk."])
        start = sum(process.cpu_times()[:2])
        harness.complete(_build_request(case, is_streamed=True))
        cpu_seconds.append(sum(process.cpu_times()[:2]) - start)
    return {"stream_tenfold_cpu": cpu_seconds[1] / max(cpu_seconds[0], _CLOCK_TICK_SECONDS)}
