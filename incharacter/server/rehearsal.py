"""Load-test a temporary study with simulated raters, optionally killing its server."""

import random
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import httpx2
import numpy as np

from incharacter.core.dialogue import get_speaker_texts
from incharacter.core.errors import InCharacterError
from incharacter.evaluation.speed.process import ServerProcess
from incharacter.reporting.provenance import describe_machine
from incharacter.reporting.report import Report, Table
from incharacter.retrieval.bank import load_default_exchanges
from incharacter.study import quiz
from incharacter.study.design import Design
from incharacter.study.platforms import SIMULATED
from incharacter.study.raters import Mark
from incharacter.study.results import Results
from incharacter.study.store import Store

_TIMEOUT_SECONDS = 120


@dataclass
class SimulatedRater:
    """Submits the study's forms at `url`, and retries a request after a transport error."""

    url: str
    rng: random.Random
    messages: list[str]
    pause_seconds: float = 0.0
    sent_messages: list[str] = field(default_factory=list)
    acknowledged: list[tuple[tuple[str, ...], int, tuple[Mark, ...]]] = field(default_factory=list)
    """Each rated chat's messages, with the ratings that the server acknowledged."""
    latencies: list[float] = field(default_factory=list)
    error_count: int = 0
    code: str | None = None

    def complete_study(self) -> None:
        """Submit each form in turn, one per `pause_seconds`, and store the completion code."""
        with httpx2.Client(
            follow_redirects=True, timeout=_TIMEOUT_SECONDS, trust_env=False
        ) as client:
            time.sleep(self.rng.uniform(0, self.pause_seconds))
            page = self._send_request(client, f"{self.url}/?{SIMULATED}")
            while form := self._fill_form(page.text):
                start_time = time.monotonic()
                page = self._send_request(client, str(page.url), form)
                if not page.is_success:
                    return
                self._record_submission(form, time.monotonic() - start_time)
                time.sleep(max(0, start_time + self.pause_seconds - time.monotonic()))
        self.code = next(iter(re.findall(r'id="code">(\w+)', page.text)), None)

    def _send_request(
        self, client: httpx2.Client, url: str, form: dict[str, str] | None = None
    ) -> httpx2.Response:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            try:
                page = client.post(url, data=form) if form else client.get(url)
            except httpx2.TransportError:
                time.sleep(0.3)
            else:
                self.error_count += not page.is_success
                return page
        raise InCharacterError("the study server stopped responding")

    def _fill_form(self, html: str) -> dict[str, str]:
        form = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', html))
        step = form.get("step", "")
        if "token" in form:
            return form | {"consent": "on"}
        if step == "quiz":
            return form | {f"q{n}": expected for n, (_, expected) in enumerate(quiz.QUESTIONS)}
        if step.startswith("chat"):
            return form | {"message": self.rng.choice(self.messages)}
        if step.startswith("rate"):
            marks = dict.fromkeys(re.findall(r'name="((?:consistent|contradicts)\d+)"', html))
            form |= {name: self.rng.choice(["yes", "no"]) for name in marks}
            (attention_answer,) = re.findall(r"reading, choose (\d)", html)
            return form | {"reading": attention_answer, "persona": self.rng.choice("12345")}
        return {}

    def _record_submission(self, form: dict[str, str], seconds: float) -> None:
        if "message" in form:
            self.sent_messages.append(form["message"])
            self.latencies.append(seconds)
        elif "persona" in form:
            marks = tuple(
                Mark(*(form[f"{name}{n}"] == "yes" for name in Mark._fields))
                for n in range(sum(name.startswith("consistent") for name in form))
            )
            self.acknowledged.append((tuple(self.sent_messages), int(form["persona"]), marks))
            self.sent_messages = []


def run_rehearsal(
    rater_count: int, pause_seconds: float, turn_count: int, kill_count: int, seed: int
) -> Report:
    """Run `rater_count` simulated raters concurrently, and report lost ratings and latency.

    A rater submits a form every `pause_seconds`, and a chat has `turn_count` turns. The server is
    killed and restarted up to `kill_count` times. `seed` determines the random choices.
    """
    rng, messages = random.Random(seed), [exchange.message for exchange in load_default_exchanges()]
    with tempfile.TemporaryDirectory() as directory:
        store = Store.create(
            Path(directory), Design(turns=turn_count, chats_per_system=rater_count)
        )
        with (
            ServerProcess("study", "serve", directory) as server,
            ThreadPoolExecutor(rater_count) as pool,
        ):
            raters = [
                SimulatedRater(server.url, random.Random(rng.random()), messages, pause_seconds)
                for _ in range(rater_count)
            ]
            futures, completed_kills = [pool.submit(rater.complete_study) for rater in raters], 0
            while completed_kills < kill_count and not all(future.done() for future in futures):
                time.sleep(
                    rng.uniform(0.5, 1.5) * max(pause_seconds, 1) * (turn_count + 1) / kill_count
                )
                server.kill()
                server.start()
                completed_kills += 1
            for future in futures:
                future.result()
        results = Results.read(store)
    stored = [
        (
            tuple(get_speaker_texts("partner", results.chats[r.chat][1].turns)),
            r.persona_score,
            r.marks,
        )
        for r in results.ratings
    ]
    acknowledged = [rating for rater in raters for rating in rater.acknowledged]
    latencies = [latency for rater in raters for latency in rater.latencies]
    figures = {
        "raters": rater_count,
        "finished": sum(rater.code is not None for rater in raters),
        "kills": completed_kills,
        "ratings_acknowledged": len(acknowledged),
        "ratings_stored": len(stored),
        "ratings_lost": sum(rating not in stored for rating in acknowledged),
        "errors": sum(rater.error_count for rater in raters),
        "reply_p95_seconds": float(np.quantile(latencies, 0.95)) if latencies else None,
    }
    rows = [{"figure": name, "value": value} for name, value in figures.items()]
    table = Table("figures", "Outcome", rows, "A reply's time includes any wait for a restart.")
    return Report(
        "Rehearsal, with simulated raters", figures, [table], provenance=describe_machine()
    )
