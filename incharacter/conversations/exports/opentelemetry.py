"""Spans and events that follow OpenTelemetry's GenAI semantic conventions."""

import re
from collections import defaultdict
from typing import Any

from incharacter.conversations.exports import calls, otlp
from incharacter.conversations.exports.batches import convert_each
from incharacter.conversations.exports.chat_completions import parse_choice
from incharacter.conversations.exports.messages import Rows, build_messages, convert_reply
from incharacter.conversations.exports.values import (
    JsonObject,
    decode_json,
    get_first,
    get_object,
    get_string,
    require_objects,
)
from incharacter.core.errors import InputError
from incharacter.io.lines import ErrorHandler

_INPUT_KEYS = ("gen_ai.input.messages", "gen_ai.prompt")
_OUTPUT_KEYS = ("gen_ai.output.messages", "gen_ai.completion")
_OPERATION_KEYS = ("gen_ai.operation.name", "llm.request.type")
_INFERENCE_OPERATION = re.compile(r"chat|completion|generate_content|responses|messages")
_AGENT_OPERATIONS = ("invoke_agent", "invoke_workflow")
_INDEXED_KEY = re.compile(r"(gen_ai\.(?:prompt|completion))\.(\d{1,9})\.(\w+).*")
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
_UNSUPPORTED_PREFIXES = ("llm.input_messages", "llm.output_messages", "ai.prompt")


def convert_record(record: JsonObject, on_error: ErrorHandler | None = None) -> Rows | None:
    """Return the rows of an OTLP batch, a span or an event, or None for any other record."""
    if not record.keys().isdisjoint((*otlp.BATCH_KEYS, "resourceMetrics")):
        spans = otlp.collect_spans(record)
    elif "messages" in record:
        return None
    elif any(key.startswith("gen_ai.") for key in record):
        spans = [{**record, "attributes": dict(record)}]
    elif "attributes" in record and (otlp.get_context_id(record, "span") or _has_gen_ai(record)):
        spans = [{"events": [record], **record} if "body" in record else record]
    else:
        return None
    decoded = convert_each(spans, lambda span: [(span, _collect_attributes(span))], on_error)
    # An agent's span repeats the reply of the inference span below it.
    inference_traces = {
        otlp.get_context_id(span, "trace") for span, fields in decoded if _is_inference(fields)
    }
    call_spans = [
        (span, fields)
        for span, fields in decoded
        if _is_inference(fields)
        or (_is_agent_reply(fields) and otlp.get_context_id(span, "trace") not in inference_traces)
    ]
    return convert_each(call_spans, lambda pair: _convert_span(*pair), on_error)


def _has_gen_ai(record: JsonObject) -> bool:
    return any(key.startswith("gen_ai.") for key in get_object(record, "attributes"))


def _collect_attributes(span: JsonObject) -> dict[str, Any]:
    """Return the attributes of `span` and its events, with older forms as lists of messages."""
    attributes = otlp.decode_attributes(span.get("attributes"))
    messages: list[JsonObject] = []
    choices: list[JsonObject] = []
    for event in require_objects(span.get("events"), "events"):
        fields = otlp.decode_attributes(event.get("attributes"))
        name = get_string(event, "eventName", "event_name", "name")
        name = name or get_string(fields, "event.name", "event_name")
        if not name.startswith("gen_ai.") and not any(k.startswith("gen_ai.") for k in fields):
            continue
        value = otlp.decode_value(event.get("body")) or fields.get("gen_ai.event.content")
        body = get_object(decode_json(value, "an event's body"))
        if match := _MESSAGE_EVENT.fullmatch(name):
            messages.append({"role": match[1], **(body or fields)})
        elif name == "gen_ai.content.prompt" and "role" in body:
            messages.append(body)
        elif name == "gen_ai.choice" or (name == "gen_ai.content.completion" and body):
            choices.append(body or fields)
        else:
            attributes = {**body, **fields} | attributes
    indexed = _collect_indexed_messages(attributes)
    if any(key.startswith(_UNSUPPORTED_PREFIXES) for key in attributes) and not (
        indexed or get_first(attributes, *_OUTPUT_KEYS)
    ):
        raise InputError("the span's messages are not in OpenTelemetry's gen_ai attributes")
    return attributes | indexed | {"event_messages": messages, "event_choices": choices}


def _collect_indexed_messages(attributes: JsonObject) -> dict[str, Any]:
    """Return the `gen_ai.prompt.N.*` and `gen_ai.completion.N.*` attributes as two lists."""
    groups: defaultdict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
    for key, value in attributes.items():
        if match := _INDEXED_KEY.fullmatch(key):
            # Instrumentations encode a list of content parts as JSON.
            is_part_list = isinstance(value, str) and re.match(r'\[\s*\{\s*"type"', value)
            value = decode_json(value, key) if is_part_list else value
            groups[match[1]].setdefault(int(match[2]), {})[match[3]] = value
    return {key: [group[index] for index in sorted(group)] for key, group in groups.items()}


def _is_inference(attributes: JsonObject) -> bool:
    if operation := get_string(attributes, *_OPERATION_KEYS):
        return _INFERENCE_OPERATION.search(operation) is not None
    if "embed" in get_string(attributes, "gen_ai.request.model").lower():
        return False
    keys = ("gen_ai.request.model", *_INPUT_KEYS, *_OUTPUT_KEYS, "event_choices")
    return get_first(attributes, *keys) is not None


def _is_agent_reply(attributes: JsonObject) -> bool:
    is_agent = get_string(attributes, *_OPERATION_KEYS) in _AGENT_OPERATIONS
    return is_agent and get_first(attributes, *_OUTPUT_KEYS) is not None


def _convert_span(span: JsonObject, attributes: JsonObject) -> Rows:
    status = get_string(get_object(span, "status"), "code", "status_code")
    output = decode_json(get_first(attributes, *_OUTPUT_KEYS), "gen_ai.output.messages")
    if not output and (attributes.get("error.type") or status == "2" or "ERROR" in status):
        return []
    request = get_first(attributes, *_INPUT_KEYS, "event_messages")
    if not request or not (output or attributes["event_choices"]):
        raise InputError(
            f"the span's {'output' if request else 'input'} messages were not captured, or are "
            "in another record. Enable message content capture on spans."
        )
    if isinstance(output, list):
        replies = [convert_reply(choice) for choice in require_objects(output, "the output")]
    elif output:
        replies = calls.parse_replies(output)
    else:
        replies = [parse_choice(choice) for choice in attributes["event_choices"]]
    instructions = decode_json(attributes.get("gen_ai.system_instructions"), "the instructions")
    system = build_messages("system", instructions)
    history = calls.prepend_system(system, calls.parse_request(request))
    identifier = (
        get_string(attributes, "gen_ai.conversation.id", "session.id")
        or otlp.get_context_id(span, "span")
        or get_string(attributes, "gen_ai.response.id")
    )
    return calls.build_request_rows(identifier, history, replies)
