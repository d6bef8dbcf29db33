"""Convert the calls of one record separately, so that an unreadable one loses no other."""

from collections.abc import Callable, Iterable

from incharacter.core.errors import InputError
from incharacter.io.lines import ErrorHandler


def convert_each[T, R](
    items: Iterable[T], convert: Callable[[T], list[R]], on_error: ErrorHandler | None
) -> list[R]:
    """Return the concatenated results of `convert`. `on_error` receives each item's InputError.

    Without `on_error`, the first error is raised.
    """
    results: list[R] = []
    for item in items:
        try:
            results += convert(item)
        except InputError as error:
            if on_error is None:
                raise
            on_error(error)
    return results
