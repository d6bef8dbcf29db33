"""Points at which a long computation lets a scheduler pause or cancel it."""

from collections.abc import Callable
from contextvars import ContextVar

PREEMPTION_HOOK: ContextVar[Callable[[], None] | None] = ContextVar("hook", default=None)
"""The scheduler's callback for the current job, which may block or raise."""


def allow_preemption() -> None:
    """Yield to other jobs, if a scheduler runs this one. Never call this while holding a lock."""
    if hook := PREEMPTION_HOOK.get():
        hook()
