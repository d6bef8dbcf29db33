"""Convert the records of gateways, model providers and chat applications to plain rows."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from incharacter.conversations.exports import (
    chatgpt,
    gateway,
    langfuse,
    librechat,
    litellm,
    open_webui,
    opentelemetry,
    text_generation_webui,
)
from incharacter.conversations.exports.batches import convert_each
from incharacter.conversations.exports.messages import Rows
from incharacter.conversations.exports.values import JsonObject
from incharacter.core.errors import InputError
from incharacter.io.lines import ErrorHandler


def convert_record(
    record: JsonObject, on_error: ErrorHandler | None = None
) -> list[dict[str, Any]] | None:
    """Return the plain rows of `record`, or None if it has none of this package's formats.

    A row has `id`, `messages` (OpenAI messages with text content, system first), `is_request`
    (only a final assistant message is the record's own reply) and optionally the bot's `name`
    and `persona`. A record with no conversation, such as an embedding call, has no rows.

    Raise InputError if `record` is malformed, or its text was redacted or not captured. In
    a record of several calls, `on_error` receives the error of each call, which is then skipped.
    """
    try:
        rows = _convert_single_record(record, on_error)
        return _convert_page(record.get("data"), on_error) if rows is None else rows
    except RecursionError:
        raise InputError("the record is nested too deeply") from None


def _convert_single_record(record: object, on_error: ErrorHandler | None) -> Rows | None:
    if not isinstance(record, Mapping):
        return None
    # `gateway` is last because the other formats' records may also hold a request and a response.
    converters: tuple[Callable[[JsonObject], Rows | None], ...] = (
        chatgpt.convert_record,
        open_webui.convert_record,
        librechat.convert_record,
        text_generation_webui.convert_record,
        litellm.convert_record,
        partial(langfuse.convert_record, on_error=on_error),
        partial(opentelemetry.convert_record, on_error=on_error),
        gateway.convert_record,
    )
    return next((rows for convert in converters if (rows := convert(record)) is not None), None)


def _convert_page(items: object, on_error: ErrorHandler | None) -> Rows | None:
    """Return the rows of the `data` list of an API's page, or None if it holds no known record."""
    if not isinstance(items, list) or not any(map(_has_known_format, items)):
        return None

    def convert_item(index: int) -> Rows:
        if (rows := _convert_single_record(items[index], on_error)) is None:
            raise InputError(f"data[{index}] has no known format")
        return rows

    return convert_each(range(len(items)), convert_item, on_error)


def _has_known_format(record: object) -> bool:
    try:
        return _convert_single_record(record, None) is not None
    except InputError:
        return True
