"""The proxy's other routes, its request field, and what an operator can observe."""

import json
from pathlib import Path

import httpx2
import openai
import pytest
from fastapi import Response

from incharacter.conversations.reader import read_conversations
from incharacter.nli.checker import iter_reply_cases

from .mock_upstream import (
    CONSISTENT_REPLY,
    CONTRADICTING_REPLY,
    MESSAGES,
    SYSTEM,
    build_stream,
    get_texts,
    iter_response_events,
)

REGRESSIONS = list(
    map(
        json.loads, (Path(__file__).parents[1] / "regressions/proxy.jsonl").read_text().splitlines()
    )
)
RESPONSES_REQUEST = {"model": "m", "instructions": SYSTEM["content"], "input": "Any pets?"}


def get_root_url(client):
    return str(client.base_url).removesuffix("/v1/")


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("row", REGRESSIONS, ids=lambda row: row["name"])
def test_regression(proxy, row, is_streamed):
    client, _ = proxy(*[row["upstream_reply"]] * 3)
    request = row["request"] | {"stream": is_streamed}
    response = client.chat.completions.with_raw_response.create(**request)
    if is_streamed:
        chunks = list(response.parse())
        text = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
        outcome = chunks[-1].incharacter["outcome"]
    else:
        (text,), outcome = get_texts(response.parse()), response.headers["x-incharacter"]
    if row["expected"] == "not reported as passed":
        assert outcome == "unchecked"
    else:
        assert (text == row["upstream_reply"]) == (row["expected"] == "unchanged")


def test_response_is_retried(proxy):
    client, mock = proxy(CONTRADICTING_REPLY, CONSISTENT_REPLY)
    response = client.responses.create(**RESPONSES_REQUEST)
    assert (response.output_text, response.usage.total_tokens) == (CONSISTENT_REPLY, 30)
    assert "You have two dogs." in mock.bodies[1]["input"][-1]["content"]


@pytest.mark.parametrize("opening", ["", "Nice of you to ask. "])
def test_no_event_of_a_streamed_response_has_the_flagged_text(proxy, opening):
    client, _ = proxy(opening + CONTRADICTING_REPLY, CONSISTENT_REPLY)
    with client.responses.stream(**RESPONSES_REQUEST) as stream:
        events, response = list(stream), stream.get_final_response()
    deltas = "".join(event.delta for event in events if event.type == "response.output_text.delta")
    assert deltas == response.output_text == opening + CONSISTENT_REPLY
    assert "any pets" not in str(events)
    assert [event.sequence_number for event in events] == list(range(len(events)))


@pytest.mark.parametrize(
    "event_type", ["output_text.done", "content_part.done", "output_item.done", "completed"]
)
def test_streamed_response_without_deltas_is_checked(proxy, event_type):
    def build_response(text):
        *events, last = iter_response_events(text)
        if event_type != "completed":
            last["response"]["output"] = []
        return build_stream([*(e for e in events if e["type"] == f"response.{event_type}"), last])

    client, _ = proxy(*map(build_response, [CONSISTENT_REPLY, CONTRADICTING_REPLY, "Two dogs."]))
    passed, retried = (
        list(client.responses.create(**RESPONSES_REQUEST, stream=True)) for _ in range(2)
    )
    assert (passed[-1].incharacter["outcome"], CONSISTENT_REPLY in str(passed)) == ("passed", True)
    assert retried[-1].incharacter["outcome"] == "retried"
    assert "Two dogs." in str(retried) and "any pets" not in str(retried)


@pytest.mark.parametrize("source", ["missing deltas", "content_part.added"])
def test_text_that_the_deltas_omit_is_checked(proxy, source):
    events = list(iter_response_events(f"Nice of you to ask. {CONTRADICTING_REPLY}"))
    if source == "content_part.added":
        events[2]["part"] = events[-3]["part"]
    del events[3 if source == "content_part.added" else 7 : -4]
    client, _ = proxy(build_stream(events), retries=0)
    events = list(client.responses.create(**RESPONSES_REQUEST, stream=True))
    assert events[-1].response.output_text == "Nice of you to ask."
    assert "any pets" not in str(events)


@pytest.mark.parametrize(
    ("other_reply", "outcome", "reason"),
    [
        (f"{CONSISTENT_REPLY}\nYou: Hi.", "unchecked", "the reply has no text to check"),
        (CONTRADICTING_REPLY, "replaced", "unchecked: the reply has no text to check"),
    ],
)
def test_another_choice_does_not_hide_an_unchecked_one(proxy, other_reply, outcome, reason):
    client, _ = proxy([other_reply, "..."], retries=0)
    response = client.chat.completions.with_raw_response.create(model="m", messages=MESSAGES, n=2)
    headers = response.headers
    assert (headers["x-incharacter"], headers["x-incharacter-reason"]) == (outcome, reason)


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize(
    ("extension", "expected"),
    [({"persona": SYSTEM["content"]}, CONSISTENT_REPLY), ({}, CONTRADICTING_REPLY)],
)
def test_text_completion_is_guarded_given_a_persona(proxy, is_streamed, extension, expected):
    client, mock = proxy(CONTRADICTING_REPLY, CONSISTENT_REPLY)
    completion = client.completions.create(
        model="m",
        prompt="User: Any pets?\nMira:",
        stream=is_streamed,
        extra_body={"incharacter": extension},
    )
    parts = completion if is_streamed else [completion]
    assert "".join(part.choices[0].text for part in parts) == expected
    assert all(body["prompt"].endswith("\nMira:") for body in mock.bodies)


def test_embeddings_are_forwarded_and_other_routes_are_refused(proxy):
    embeddings = Response('{"data": [{"embedding": [0.5]}]}', media_type="application/json")
    client, mock = proxy(embeddings)
    assert client.embeddings.create(model="m", input="Hi").data[0].embedding == [0.5]
    for path in ("/v1/messages", "/api/chat"):
        response = httpx2.post(get_root_url(client) + path, json={"messages": MESSAGES})
        assert (response.status_code, "is not guarded" in response.text) == (404, True)
    assert len(mock.bodies) == 1


def test_request_field_changes_the_facts_and_is_not_forwarded(proxy, complete):
    client, mock = proxy(CONTRADICTING_REPLY, "I live in Paris.", retries=0)
    extension = {"retire_facts": ["You have two dogs."], "add_facts": ["You live in Oslo."]}
    (kept,), (replaced,) = (
        get_texts(complete(client, extra_body={"incharacter": extension})) for _ in range(2)
    )
    assert kept == CONTRADICTING_REPLY and "Paris" not in replaced
    assert not any("incharacter" in body for body in mock.bodies)
    with pytest.raises(openai.BadRequestError, match="retire_facts"):
        complete(client, extra_body={"incharacter": {"retire": []}})


def test_persona_route_shows_what_is_read(proxy):
    example = {"role": "system", "name": "example_user", "content": "I am a sailor."}
    body = {"messages": [SYSTEM, example, *MESSAGES[1:]]}
    reading = httpx2.post(f"{get_root_url(proxy()[0])}/api/persona", json=body).json()
    assert (reading["name"], reading["unchecked_reason"]) == ("Mira", None)
    assert "You have two dogs." in reading["facts"]
    assert [omission["text"] for omission in reading["omitted"]] == ["I am a sailor."]


def test_outcomes_reach_the_headers_the_metrics_and_a_record_that_audit_reads(
    proxy, checker, tmp_path
):
    path = tmp_path / "flagged.jsonl"
    client, _ = proxy("I live in Paris.", "Hello.", retries=0, record=path)
    history = [
        ("user", "Where is home?"),
        ("assistant", "I live in Oslo."),
        ("user", "Where, again?"),
    ]
    messages = [SYSTEM, *({"role": role, "content": text} for role, text in history)]
    flagged, unchecked = (
        client.chat.completions.with_raw_response.create(model="m", messages=m).headers
        for m in (messages, MESSAGES[1:])
    )
    assert "no persona" in unchecked["x-incharacter-reason"]
    assert (
        json.loads(path.read_text())["id"] == flagged["x-request-id"] != unchecked["x-request-id"]
    )
    (conversation,) = read_conversations(path)
    case = list(iter_reply_cases(conversation.dialogue))[-1]
    assert (case.history[-1].text, checker.check(*case).evidence) == (
        "Where, again?",
        "I live in Oslo.",
    )
    metrics = httpx2.get(f"{get_root_url(client)}/metrics").text
    assert (
        'incharacter_replies_total{outcome="replaced",reason="",route="chat/completions"} 1.0'
        in metrics
    )
    assert 'outcome="unchecked",reason="there is no persona' in metrics
    assert 'incharacter_request_seconds_count{route="/v1/chat/completions",status="200"}' in metrics
    assert "incharacter_queue_depth 0.0" in metrics


@pytest.mark.parametrize(
    ("origin", "status"), [("https://chat.example", 200), ("https://other.example", 403)]
)
def test_only_an_allowed_origin_may_call(proxy, origin, status):
    client, _ = proxy(CONSISTENT_REPLY, origins=["https://chat.example"])
    url, headers = f"{client.base_url}chat/completions", {"origin": origin}
    preflight = httpx2.options(url, headers=headers | {"access-control-request-method": "POST"})
    response = httpx2.post(url, headers=headers, json={"messages": MESSAGES})
    assert response.status_code == status
    for headers in (preflight.headers, response.headers):
        assert (headers.get("access-control-allow-origin") == origin) == (status == 200)


def test_every_example_in_the_api_reference_works_with_a_key(proxy):
    client, _ = proxy(*[CONSISTENT_REPLY] * 3, key="ours")
    with httpx2.Client(base_url=get_root_url(client), timeout=120) as http:
        assert http.get("/metrics").status_code == 401
        schema, http.headers["authorization"] = http.get("/openapi.json").json(), "Bearer ours"
        for path, operations in schema["paths"].items():
            if operation := operations.get("post"):
                assert operation["security"]
                if "application/json" not in (content := operation["requestBody"]["content"]):
                    continue  # a file upload has no example
                body_schema = content["application/json"]["schema"]
                body_schema = schema["components"]["schemas"].get(
                    body_schema.get("$ref", "").rpartition("/")[2], body_schema
                )
                # Swagger UI joins the fields' examples where a body has none of its own.
                body = body_schema.get("examples", [None])[0] or {
                    name: field["examples"][0] for name, field in body_schema["properties"].items()
                }
                assert http.post(path, json=body).status_code == 200, path
