"""Share the cores between requests, so that a large one cannot stall a small one."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from threading import Event, Lock

import anyio

from incharacter.core import limits
from incharacter.core.preemption import PREEMPTION_HOOK
from incharacter.inference.runtime import get_thread_count

_QUANTUM_SECONDS = 0.005
_MAX_DELAY_SECONDS = 1.0  # bounds how long newer jobs take precedence over a long one


class _JobCancelled(BaseException):
    """Unwinds the thread of a job whose client has left."""


@dataclass(eq=False)
class _Job:
    has_slot: Event = field(default_factory=Event)
    is_cancelled: bool = False
    run_seconds: float = 0.0
    resumed_at: float = 0.0


class FairScheduler:
    """Runs blocking jobs in threads, a few at a time, since each model call uses every core.

    At each `allow_preemption`, such as between two batches, a job queues again. Its deadline is
    later the longer it has run, and the earliest deadline runs next.
    """

    def __init__(self) -> None:
        self._free_slot_count = max(2, get_thread_count() // 2)
        self._deadlines: dict[_Job, float] = {}
        self._lock = Lock()
        self._thread_limiter = anyio.CapacityLimiter(limits.WAITING_REQUESTS)

    @property
    def queue_depth(self) -> int:
        """The number of jobs that wait for a slot."""
        return len(self._deadlines)

    async def run[T](self, function: Callable[..., T], *arguments: object) -> T:
        """Return `function(*arguments)`. If this call is cancelled, so is the computation."""
        job = _Job()
        try:
            return await anyio.to_thread.run_sync(
                partial(self._run_job, job, partial(function, *arguments)),
                abandon_on_cancel=True,
                limiter=self._thread_limiter,
            )
        finally:
            job.is_cancelled = True

    def _run_job[T](self, job: _Job, function: Callable[[], T]) -> T:
        PREEMPTION_HOOK.set(partial(self._wait_for_slot, job))  # in this call's own context
        try:
            self._wait_for_slot(job)
            return function()
        finally:
            with self._lock:
                self._free_slot_count += 1
                self._assign_free_slots()

    def _wait_for_slot(self, job: _Job) -> None:
        now = time.monotonic()
        if job.has_slot.is_set() and now - job.resumed_at < _QUANTUM_SECONDS:
            return
        with self._lock:
            if job.has_slot.is_set():
                job.has_slot.clear()
                job.run_seconds += now - job.resumed_at
                self._free_slot_count += 1
            self._deadlines[job] = now + min(job.run_seconds, _MAX_DELAY_SECONDS)
            self._assign_free_slots()
        job.has_slot.wait()
        job.resumed_at = time.monotonic()
        if job.is_cancelled:
            raise _JobCancelled

    def _assign_free_slots(self) -> None:
        while self._free_slot_count and self._deadlines:
            job = min(self._deadlines, key=self._deadlines.__getitem__)
            del self._deadlines[job]
            self._free_slot_count -= 1
            job.has_slot.set()
