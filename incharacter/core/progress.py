"""Progress bars on standard error. They show only if the `incharacter` logger accepts INFO."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

logger = logging.getLogger(__name__)


def track_progress[T](items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Iterate over `items`, of which there are `total`, with a bar that is titled `label`."""
    return tqdm(items, label, total=total, **_get_bar_options())


def create_progress_bar(label: str, unit: str) -> Any:
    """Return a bar that is titled `label` and counts `unit`s, for work of unknown size."""
    return tqdm(desc=label, unit=unit, **_get_bar_options())


def _get_bar_options() -> dict[str, Any]:
    return {
        "delay": 2,
        "mininterval": 0.2 if sys.stderr.isatty() else 20,
        "leave": False,
        "disable": not logger.isEnabledFor(logging.INFO),
    }
