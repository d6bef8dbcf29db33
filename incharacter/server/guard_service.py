"""Run the guard for the server, and report each result to the log, the metrics and the record."""

import json
import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from threading import Lock
from typing import Any, TextIO

from starlette.concurrency import run_in_threadpool

from incharacter.core.dialogue import get_last_message
from incharacter.core.messages import format_messages
from incharacter.guard.editing import find_sentence
from incharacter.guard.guard import Guard
from incharacter.guard.policy import GuardResult, Outcome
from incharacter.io.output import is_stream, write_atomically
from incharacter.io.overwrite import Output, is_replaceable, starts_with_json_row
from incharacter.prompts import Prompt
from incharacter.server.metrics import Metrics
from incharacter.server.scheduler import FairScheduler

logger = logging.getLogger(__name__)

_RECORD_FORMAT = 1


def open_record(path: Path) -> TextIO:
    """Open `path` for appending. It holds chat text, so only its owner may read it."""
    return open(path, "a", encoding="utf-8", opener=lambda p, flags: os.open(p, flags, 0o600))


def is_record_file(path: Path) -> bool:
    """Return whether `path` starts with a row that the guard recorded."""
    return starts_with_json_row(path, ("time", "outcome", "reply", "evidence"))


def prepare_record(path: Path) -> None:
    """Create the record `path`, or replace it with an empty one if it holds anything else."""
    if not (is_stream(path) or (path.exists() and is_replaceable(Output(path, is_record_file)))):
        with write_atomically(path, private=True):
            pass


class GuardService:
    """A `guard` whose checks run in `scheduler`. Flagged replies are appended to `record_path`."""

    def __init__(
        self, guard: Guard, scheduler: FairScheduler, metrics: Metrics, record_path: Path | None
    ) -> None:
        self.guard, self.scheduler = guard, scheduler
        self._metrics, self._record_path, self._record_lock = metrics, record_path, Lock()

    async def run_check[T](self, function: Callable[..., T], *arguments: object) -> T:
        """Return `function(*arguments)`, a blocking step of the guard."""
        with self._metrics.check_seconds.time():
            return await self.scheduler.run(function, *arguments)

    async def report(
        self, request_id: str, route: str, prompt: Prompt, result: GuardResult
    ) -> None:
        """Count and log `result`, the reply to `prompt`. Chat text goes only to the record."""
        self._metrics.replies.labels(route, result.outcome, result.reason or "").inc()
        self._metrics.retries.inc(result.retry_count)
        if result.outcome == Outcome.PASSED and not result.reason:
            return
        detail = result.reason or f"contradiction {result.verdict.contradiction:.2f}"
        logger.info("Request %s: %s (%s).", request_id, result.outcome, detail)
        is_unchanged = result.text == result.original
        if self._record_path and not (result.outcome == Outcome.UNCHECKED and is_unchanged):
            await run_in_threadpool(
                self._append_record, self._record_path, request_id, prompt, result
            )

    def _append_record(
        self, path: Path, request_id: str, prompt: Prompt, result: GuardResult
    ) -> None:
        line = json.dumps(_build_record(request_id, prompt, result)) + "\n"
        try:
            with self._record_lock, open_record(path) as stream:
                stream.write(line)
        except OSError as error:
            logger.error("can't write %s: %s", path, error.strerror)


def _build_record(request_id: str, prompt: Prompt, result: GuardResult) -> dict[str, Any]:
    """Return a row that `check` and `audit` read. Its history is what the verdict rests on."""
    verdict, turns = result.verdict, prompt.history
    indices = {len(turns) - 1} if get_last_message(turns) else set()
    if verdict.evidence and not prompt.persona.has_sentence(verdict.evidence):
        for index, turn in enumerate(turns):
            if turn.speaker == "bot" and find_sentence(turn.text, verdict.evidence):
                indices |= {max(index - 1, 0), index}
                break
    return {
        "format": _RECORD_FORMAT,
        "time": round(time.time()),
        "id": request_id,
        "outcome": result.outcome,
        "reason": result.reason,
        "name": prompt.persona.name or None,
        "persona": prompt.persona.facts,
        "history": format_messages([turns[index] for index in sorted(indices)]),
        "reply": prompt.prefill + result.original,
        "sent": result.text,
        "contradiction": verdict.contradiction,
        "evidence": verdict.evidence,
        "sentence": verdict.sentence,
    }
