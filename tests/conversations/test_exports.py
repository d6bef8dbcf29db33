"""The conversion of gateway logs, provider bodies and chat exports to plain rows."""

import copy
import json
import random
from pathlib import Path

import pytest

from incharacter.conversations.exports import convert_record
from incharacter.core.errors import InputError

SAMPLE_DIRECTORY = Path(__file__).parent / "samples"
SYSTEM = {"role": "system", "content": "You have two dogs."}
USER = {"role": "user", "content": "Any pets?"}
REPLY = {"role": "assistant", "content": "I have no pets."}
GREETING = {"role": "assistant", "content": "Hello!"}
TOOL_CALL = {"role": "assistant", "content": None, "tool_calls": [{"id": "call_1"}]}
REQUEST = {"messages": [SYSTEM, USER]}
REQUEST_ROW = {"id": "chat-1", "messages": [SYSTEM, USER, REPLY], "is_request": True}
CHAT_ROW = REQUEST_ROW | {"is_request": False}
EXPECTED_ROWS = {
    "anthropic.jsonl": REQUEST_ROW,
    "chatgpt.json": CHAT_ROW,
    "gateway.jsonl": REQUEST_ROW,
    "gemini.jsonl": REQUEST_ROW,
    "langfuse.json": REQUEST_ROW,
    "librechat.json": CHAT_ROW | {"name": "Mira"},
    "litellm-spend.json": REQUEST_ROW,
    "litellm.jsonl": REQUEST_ROW,
    "open-webui.json": CHAT_ROW,
    "openai-batch.jsonl": REQUEST_ROW | {"messages": [REPLY]},
    "openai-stored.json": REQUEST_ROW,
    "otel-events.jsonl": REQUEST_ROW | {"id": "eee19b7ec3c1b174"},
    "otel-flat.jsonl": REQUEST_ROW,
    "otel-indexed.jsonl": REQUEST_ROW,
    "otel-otlp.jsonl": REQUEST_ROW,
    "responses.jsonl": REQUEST_ROW,
    "text-generation-webui.json": CHAT_ROW | {"id": "", "messages": [GREETING, USER, REPLY]},
}


def load_records(name):
    text = (SAMPLE_DIRECTORY / name).read_text(encoding="utf-8")
    if name.endswith(".jsonl"):
        return [json.loads(line) for line in text.splitlines()]
    value = json.loads(text)
    return value if isinstance(value, list) else [value]


def build_record(sample_name, **overrides):
    return load_records(sample_name)[0] | overrides


def build_completion(*messages):
    return {"object": "chat.completion", "choices": [{"message": item} for item in messages]}


def build_span(attributes, **fields):
    return {"spanId": "s", "attributes": {"gen_ai.operation.name": "chat"} | attributes, **fields}


def build_generation(**fields):
    return {"id": "g", "traceId": "t", "type": "GENERATION", "input": [SYSTEM, USER]} | fields


def convert_to_messages(record):
    return [row["messages"] for row in convert_record(record)]


@pytest.mark.parametrize("name", EXPECTED_ROWS)
def test_sample_converts_to_the_expected_row(name):
    records = load_records(name)
    assert [row for record in records for row in convert_record(record)] == [EXPECTED_ROWS[name]]
    assert records == load_records(name)


@pytest.mark.parametrize(
    "record",
    [
        {},
        {"messages": [SYSTEM, USER, REPLY], "persona": ["I have two dogs."]},
        {"messages": [SYSTEM, USER], "response": "I have no pets."},
        {"messages": [USER, TOOL_CALL, {"role": "tool", "content": "{}"}, REPLY]},
        {"messages": [{"role": "model", "content": [{"type": "text", "text": "Hi"}]}]},
        {"messages": [USER, REPLY], "system": "You have two dogs.", "conversationId": "c"},
        {"messages": [USER, REPLY], "custom_id": "c", "error": None, "request": {"prompt": "x"}},
        {"messages": [USER, REPLY], "span_id": "s", "attributes": {}},
        {"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello!"}]},
        {"message": "Hi", "reply": '{"truncated', "history": ["Hey"], "chat": "c1"},
        {"message": "Hi", "candidates": ["Hello!", "Bye."], "choices": ["a", "b"]},
        {"id": 1, "timestamp": 2, "session_id": "s", "input": "Hi", "output": "Hello!"},
        {"instructions": "Be brief.", "input": "Hi", "output": "Hello!"},
        {"request": "Hi", "response": "Hello!"},
        {"type": "message", "role": "assistant", "content": "Hello!"},
        {"data": [{"message": "Hi", "reply": "Hello!"}]},
    ],
)
def test_plain_row_is_not_captured(record):
    assert convert_record(record) is None


@pytest.mark.parametrize(
    "record",
    [
        REQUEST | {"response": build_completion(REPLY)},
        {"request_body": REQUEST, "response_body": json.dumps(build_completion(REPLY))},
        {"request": {"body": json.dumps(REQUEST)}, "response": REPLY["content"]},
        {"request": REQUEST, "response": {"message": REPLY, "done": True}},
        {"request": REQUEST, "response": build_completion(TOOL_CALL, REPLY)},
        {
            "request": {"input": USER["content"]},
            "response": {"instructions": SYSTEM["content"], "output": [REPLY]},
        },
        {
            "custom_id": "c",
            "url": "/v1/chat/completions",
            "body": {"messages": [SYSTEM, USER, REPLY]},
        },
        {
            "system": SYSTEM["content"],
            "messages": [
                USER,
                {
                    "role": "assistant",
                    "content": [{"type": "thinking"}, {"text": "I have no pets."}],
                },
            ],
        },
        {
            "config": {"system_instruction": SYSTEM["content"]},
            "contents": ["Any pets?", {"role": "model", "parts": [{"text": "I have no pets."}]}],
        },
        build_generation(output=REPLY["content"]),
        build_generation(output=[{"type": "thinking"}, {"type": "text", "text": REPLY["content"]}]),
        build_generation(input={"args": [], "kwargs": REQUEST}, output=json.dumps(REPLY)),
        {"data": [build_generation(type="SPAN"), build_generation(output=REPLY)], "meta": {}},
        {"timestamp": "t", "observations": ["g"], "input": [SYSTEM, USER], "output": REPLY},
        {"gen_ai.input.messages": [SYSTEM, USER], "gen_ai.output.messages": [REPLY]},
        build_span(
            {},
            events=[
                {"name": "gen_ai.content.prompt", "attributes": {"gen_ai.prompt": [SYSTEM, USER]}},
                {"name": "gen_ai.content.completion", "attributes": {"gen_ai.completion": [REPLY]}},
            ],
        ),
        {"chat": {"system": SYSTEM["content"], "messages": [USER, REPLY]}},
        {
            "visible": [],
            "internal": [[SYSTEM["content"], "", "", SYSTEM], ["Any pets?", "I have no pets."]],
        },
    ],
)
def test_variant_converts_to_the_same_messages(record):
    assert convert_to_messages(record) == [[SYSTEM, USER, REPLY]]


def test_each_choice_has_its_own_row():
    record = REQUEST | {"response": build_completion(REPLY, GREETING)}
    assert convert_to_messages(record) == [[SYSTEM, USER, REPLY], [SYSTEM, USER, GREETING]]


def test_persona_and_name_beside_a_completion_are_kept():
    fields = {"persona": ["I have two dogs."], "name": "Mira"}
    record = REQUEST | fields | {"id": "chat-1", "response": build_completion(REPLY)}
    assert convert_record(record) == [REQUEST_ROW | fields]


def test_cited_blocks_are_joined_into_one_sentence():
    blocks = [{"type": "text", "text": text} for text in ("I have ", "no pets", ".")]
    record = {"request": REQUEST, "response": {"role": "assistant", "content": blocks}}
    assert convert_to_messages(record) == [[SYSTEM, USER, REPLY]]


def test_indexed_attributes_are_sorted_numerically():
    attributes = {f"gen_ai.prompt.{index}.content": str(index) for index in (10, 2)}
    span = build_span(attributes | {"gen_ai.completion.0.content": "Hi"})
    assert [message["content"] for message in convert_to_messages(span)[0]] == ["2", "10", "Hi"]


def test_agent_span_is_read_only_without_an_inference_span():
    content = {"gen_ai.input.messages": [USER], "gen_ai.output.messages": [REPLY]}
    agent = build_span(content | {"gen_ai.operation.name": "invoke_agent"}, spanId="agent")
    for spans, expected in (([agent], ["agent"]), ([agent, build_span(content)], ["s"])):
        rows = convert_record({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
        assert [row["id"] for row in rows] == expected


@pytest.mark.parametrize("key", ["messages", "messagesTree"])
def test_librechat_tree_follows_the_newest_child(key):
    record = build_record("librechat.json")
    root, *children = record.pop("messages")
    record[key] = [root | {"children": children}]
    assert convert_to_messages(record) == [[SYSTEM, USER, REPLY]]


@pytest.mark.parametrize(
    "record",
    [
        {"request": {"messages": [USER]}, "response": build_completion(TOOL_CALL)},
        {"request": REQUEST, "response": {"status_code": 429, "body": {"error": {"code": 429}}}},
        {"request": {"input": "Hi"}, "response": {"data": [{"embedding": [0.1]}]}},
        {"request": REQUEST, "response": {"candidates": [{"finishReason": "SAFETY"}]}},
        {"custom_id": "c", "response": None, "error": {"code": "batch_expired"}},
        build_record("litellm.jsonl", status="failure", response=None),
        build_generation(level="ERROR", output="Rate limit exceeded"),
        build_generation(model="text-embedding-3-small"),
        build_span({"gen_ai.operation.name": "embeddings"}),
        build_span({"error.type": "timeout"}),
        {"spanId": "s", "name": "GET /", "attributes": {"http.route": "/"}},
    ],
)
def test_record_without_a_reply_has_no_rows(record):
    assert convert_record(record) == []


REDACTED = {"role": "assistant", "content": "redacted-by-litellm"}
TRUNCATED = {"role": "system", "content": "You ... (litellm_truncated skipped 9 chars. ) ..."}


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (build_record("litellm.jsonl", response=build_completion(REDACTED)), "redacted"),
        (build_record("litellm.jsonl", response={"text": "redacted-by-litellm"}), "redacted"),
        (build_record("litellm.jsonl", messages=[TRUNCATED, USER]), "truncated"),
        (build_record("litellm-spend.json", proxy_server_request="{}"), "store_prompts"),
        (build_record("litellm-spend.json", response="{}"), "reply was not captured"),
        (build_record("gateway.jsonl", request='{"messages": [{"ro'), "invalid JSON"),
        (build_record("gateway.jsonl", request=None), "prompt was not captured"),
        (build_record("gateway.jsonl", response=None), "reply was not captured"),
        (build_record("gateway.jsonl", response='data: {"choices": []}'), "event stream"),
        (build_record("gateway.jsonl", response={"choices": [{"delta": {}}]}), "stream chunk"),
        (build_record("gateway.jsonl", response={"payload": "Hi"}), "keys are: payload"),
        ({"request": REQUEST, "unknown_key": build_completion(REPLY)}, "reply was not captured"),
        (build_generation(output=[{"type": "content_block_delta"}]), "unknown type"),
        (build_generation(output=None), "reply was not captured"),
        (build_generation(input="redacted-by-litellm", output=REPLY), "redacted"),
        (build_generation(input=[{"role": "narrator", "content": "x"}], output=REPLY), "narrator"),
        (build_span({}), "input messages were not captured"),
        (build_span({"gen_ai.input.messages": [USER]}), "output messages were not captured"),
        (
            build_span({"gen_ai.prompt": [USER], "gen_ai.completion": [REPLY | {"content": []}]}),
            "reply was not captured",
        ),
        ({"spanId": "s", "attributes": {"llm.input_messages.0.message.role": "user"}}, "gen_ai"),
        ({"messages": [{"role": "assistant", "parts": [{"type": "text"}]}]}, "not captured"),
        (build_record("chatgpt.json", current_node="absent"), "missing message"),
        (build_record("chatgpt.json", current_node=None), "current branch"),
        ({"current_node": "a", "mapping": {"a": {"parent": "b"}, "b": {"parent": "a"}}}, "cycle"),
        ({"history": {"currentId": "a", "messages": {"a": {"parentId": "a"}}}}, "cycle"),
        ({"visible": [], "internal": [["Hi"]]}, "a message and its reply"),
        ({"data": [build_generation(output=REPLY), {}]}, r"data\[1\]"),
    ],
)
def test_unreadable_record_raises_with_its_cause(record, cause):
    with pytest.raises(InputError, match=cause):
        convert_record(record)


def collect_slots(value):
    """Return each (container, key) pair in `value`, at any depth."""
    keys = (
        range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
    )
    return [slot for key in keys for slot in [(value, key), *collect_slots(value[key])]]


@pytest.mark.parametrize("name", EXPECTED_ROWS)
def test_mutated_record_converts_or_raises_input_error(name):
    generator = random.Random(name)
    slots = [slot for other in EXPECTED_ROWS for slot in collect_slots(load_records(other))]
    keys = sorted({key for _, key in slots if isinstance(key, str)})
    sample_values = [container[key] for container, key in slots]
    invalid_values = [None, True, 0, 1.5, "", "x", '{"a', "\ud800", [], [None], [[]], {}, [{}]]
    original = load_records(name)[0]
    error_count = 0
    for _ in range(300):
        record = copy.deepcopy(original)
        for _ in range(generator.randint(1, 3)):
            container, key = generator.choice(collect_slots(record))
            values = generator.choice([sample_values, invalid_values])
            operation = generator.choice(["replace", "replace", "insert", "delete"])
            if operation == "insert" and isinstance(container, dict):
                key = generator.choice(keys)
            if operation == "delete" and len(container) > 1:
                del container[key]
            else:
                container[key] = copy.deepcopy(generator.choice(values))
        try:
            rows = convert_record(record) or []
        except InputError:
            error_count += 1
            continue
        for row in rows:
            assert isinstance(row["id"], str)
            assert all(message["content"].strip() for message in row["messages"])
            assert {m["role"] for m in row["messages"]} <= {"system", "user", "assistant"}
            assert not row["is_request"] or any(m["role"] == "assistant" for m in row["messages"])
    assert 0 < error_count < 300


def test_a_failed_call_keeps_the_replies_of_its_history():
    messages = [
        {"role": "user", "content": "Any pets?"},
        {"role": "assistant", "content": "I have no pets."},
        {"role": "user", "content": "Really?"},
    ]
    record = {"request": {"messages": messages}, "response": {"error": {"message": "Timeout"}}}
    assert [row["messages"] for row in convert_record(record)] == [messages]
