"""Langfuse's traces and observations, in the API's camel case or an export's snake case."""

from incharacter.conversations.exports.batches import convert_each
from incharacter.conversations.exports.calls import convert_call
from incharacter.conversations.exports.messages import Rows
from incharacter.conversations.exports.values import JsonObject, get_object, get_string
from incharacter.io.lines import ErrorHandler

_SESSION_KEYS = ("sessionId", "session_id")
_OBSERVATION_TYPES = (
    *("GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN"),
    *("RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"),
)


def convert_record(record: JsonObject, on_error: ErrorHandler | None = None) -> Rows | None:
    """Return the rows of a trace or an observation, or None for any other record."""
    if record.get("type") in _OBSERVATION_TYPES and get_string(record, "traceId", "trace_id"):
        identifier = get_string(record, *_SESSION_KEYS, "id")
        return _convert_call(identifier, record) if record["type"] == "GENERATION" else []
    trace = get_object(record, "trace") if "observations" in record else {}
    trace = trace or record
    if not _is_trace(trace):
        return None
    identifier = get_string(trace, *_SESSION_KEYS, "id")
    observations = record.get("observations")
    generations = [
        observation
        for observation in (observations if isinstance(observations, list) else ())
        if get_object(observation).get("type") == "GENERATION"
    ]
    # A trace's own input and output repeat a generation's, usually without the system prompt.
    return convert_each(
        generations or [trace], lambda call: _convert_call(identifier, call), on_error
    )


def _is_trace(record: JsonObject) -> bool:
    has_trace_field = not record.keys().isdisjoint(("htmlPath", "observations", "bookmarked"))
    return "timestamp" in record and (has_trace_field or {"public", "tags"} <= record.keys())


def _convert_call(identifier: str, call: JsonObject) -> Rows:
    model = get_string(call, "model", "provided_model_name")
    if call.get("level") == "ERROR" or "embed" in model.lower():
        return []
    return convert_call(identifier, call.get("input"), call.get("output"))
