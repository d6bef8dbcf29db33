"""Decode OpenTelemetry's spans and log records, from OTLP JSON or flat attributes."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from incharacter.conversations.exports.values import (
    JsonObject,
    get_object,
    get_string,
    require_objects,
)

BATCH_KEYS = ("resourceSpans", "resourceLogs")


def decode_value(value: object) -> Any:
    """Return the JSON value of an OTLP AnyValue. Return any other `value` unchanged."""
    match value:
        case {"stringValue": item} | {"intValue": item} | {"boolValue": item}:
            return item
        case {"arrayValue": array}:
            items = require_objects(get_object(array).get("values"), "an arrayValue")
            return [decode_value(item) for item in items]
        case {"kvlistValue": pairs}:
            return decode_attributes(get_object(pairs).get("values"))
    return None if value == {} else value


def decode_attributes(attributes: object) -> dict[str, Any]:
    """Return `attributes`, an object or a list of OTLP KeyValues, as a dictionary."""
    if isinstance(attributes, dict):
        return dict(attributes)
    pairs = require_objects(attributes, "attributes")
    return {get_string(pair, "key"): decode_value(pair.get("value")) for pair in pairs}


def get_context_id(span: JsonObject, kind: str) -> str:
    """Return the id of `kind`, "span" or "trace", of a span or a log record."""
    keys = (f"{kind}Id", f"{kind}_id")
    return get_string(span, *keys) or get_string(get_object(span, "context"), *keys)


def collect_spans(batch: JsonObject) -> list[JsonObject]:
    """Return the spans of `batch`, and its log records as the `events` of one span for each id."""
    spans = list(_iterate_items(batch, "resourceSpans", "scopeSpans", "spans"))
    events: defaultdict[str, list[JsonObject]] = defaultdict(list)
    for record in _iterate_items(batch, "resourceLogs", "scopeLogs", "logRecords"):
        if span_id := get_context_id(record, "span"):
            events[span_id].append(record)
        else:
            spans.append({"events": [record]})
    return spans + [{"spanId": span_id, "events": items} for span_id, items in events.items()]


def _iterate_items(parent: JsonObject, key: str, *child_keys: str) -> Iterator[JsonObject]:
    for item in require_objects(parent.get(key), key):
        yield from _iterate_items(item, *child_keys) if child_keys else [item]
