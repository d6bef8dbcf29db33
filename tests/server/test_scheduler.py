"""Fair scheduling, and cancellation when a client leaves."""

import asyncio
import itertools
import threading
import time

import httpx2
import pytest
from fastapi import FastAPI

from incharacter.core.preemption import allow_preemption
from incharacter.server.disconnect import CancelOnDisconnectMiddleware
from incharacter.server.scheduler import FairScheduler


def run_until_cancelled(unwound):
    try:
        for _ in itertools.repeat(None, 3000):
            allow_preemption()
            time.sleep(0.01)
    except BaseException:
        unwound.release()
        raise


def test_small_job_overtakes_more_long_jobs_than_there_are_slots():
    scheduler, unwound = FairScheduler(), threading.Semaphore(0)

    async def run_jobs():
        long_jobs = [
            asyncio.create_task(scheduler.run(run_until_cancelled, unwound)) for _ in range(12)
        ]
        await asyncio.sleep(0.3)
        assert scheduler.queue_depth > 0
        assert await scheduler.run(sum, [1, 2]) == 3
        assert not any(job.done() for job in long_jobs)
        for job in long_jobs:
            job.cancel()
        assert await asyncio.to_thread(lambda: all(unwound.acquire(timeout=20) for _ in long_jobs))

    asyncio.run(run_jobs())


def test_failed_jobs_free_their_slots():
    async def run_jobs():
        scheduler = FairScheduler()
        jobs = (scheduler.run(int, text) for text in ["x"] * 10 + ["7"])
        return await asyncio.gather(*jobs, return_exceptions=True)

    *errors, result = asyncio.run(run_jobs())
    assert ({type(error) for error in errors}, result) == ({ValueError}, 7)


def test_disconnect_cancels_the_job(serve):
    app, scheduler, unwound = FastAPI(), FairScheduler(), threading.Semaphore(0)
    app.add_middleware(CancelOnDisconnectMiddleware)

    @app.post("/")
    async def start_job(body: dict):
        await scheduler.run(run_until_cancelled, unwound)

    with pytest.raises(httpx2.ReadTimeout):
        httpx2.post(serve(app), json={}, timeout=1)
    assert unwound.acquire(timeout=20)
