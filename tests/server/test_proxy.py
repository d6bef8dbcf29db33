"""Test the proxy between the official OpenAI client and a scripted mock upstream."""

import asyncio
import json
import re
import socket
import threading
from pathlib import Path
from unittest.mock import Mock

import httpx2
import openai
import pytest
from fastapi import Response
from fastapi.responses import StreamingResponse

from incharacter.guard.policy import DEFAULT_FALLBACK
from incharacter.personas.parser import parse_persona
from incharacter.server.app import create_app
from incharacter.server.completions.upstream import Upstream

from .mock_upstream import (
    CONSISTENT_REPLY,
    CONTRADICTING_REPLY,
    MESSAGES,
    SYSTEM,
    TOOL_CALL,
    MockUpstream,
    format_chunk,
    get_texts,
)


def test_consistent_reply_and_unknown_fields_are_forwarded_unchanged(proxy, complete):
    client, mock = proxy(CONSISTENT_REPLY)
    completion = complete(client, extra_body={"top_k": 3})
    assert (get_texts(completion), completion.novel_field) == ([CONSISTENT_REPLY], 7)
    assert completion.usage.total_tokens == 15
    assert (mock.bodies[0]["top_k"], mock.bodies[0]["messages"]) == (3, MESSAGES)
    assert mock.keys == ["Bearer theirs"]
    assert [model.id for model in client.models.list()] == ["m"]


def test_only_the_flagged_choice_is_retried_and_the_retry_is_counted(proxy, complete):
    client, mock = proxy([CONSISTENT_REPLY, CONTRADICTING_REPLY], "Two dogs!")
    parts = [SYSTEM, {"role": "user", "content": [{"type": "text", "text": "Any pets?"}]}]
    completion = complete(client, parts, n=2)
    assert (get_texts(completion), completion.usage.total_tokens) == (
        [CONSISTENT_REPLY, "Two dogs!"],
        30,
    )
    assert [choice.message.role for choice in completion.choices] == ["assistant"] * 2
    assert "n" not in mock.bodies[1]
    assert "You have two dogs." in mock.bodies[1]["messages"][-1]["content"][-1]["text"]


@pytest.mark.parametrize(
    "retries",
    [
        [CONTRADICTING_REPLY, CONTRADICTING_REPLY],
        [Response("{}", 429, media_type="application/json")],
    ],
)
def test_neutral_line_is_returned_when_retries_fail(proxy, complete, retries):
    client, mock = proxy(CONTRADICTING_REPLY, *retries)
    (text,) = get_texts(complete(client))
    assert text == DEFAULT_FALLBACK
    assert mock.responses == []


def test_flagged_json_reply_finishes_with_content_filter(proxy):
    client, _ = proxy(json.dumps({"reply": CONTRADICTING_REPLY}), retries=0)
    completion = client.chat.completions.create(
        model="m", messages=MESSAGES, response_format={"type": "json_object"}
    )
    assert (get_texts(completion), completion.choices[0].finish_reason) == (
        [None],
        "content_filter",
    )


def test_report_only_changes_nothing_and_keeps_text_out_of_the_log(
    proxy, complete, tmp_path, caplog
):
    caplog.set_level("INFO", "incharacter")
    client, _ = proxy(CONTRADICTING_REPLY, report_only=True, record=tmp_path / "flagged.jsonl")
    assert get_texts(complete(client)) == [CONTRADICTING_REPLY]
    row = json.loads(Path(tmp_path, "flagged.jsonl").read_text())
    assert (row["reply"], row["evidence"]) == (CONTRADICTING_REPLY, "You have two dogs.")
    assert "flagged" in caplog.text and not re.search("pets|dogs|theirs", caplog.text)


@pytest.mark.parametrize("content", [None, CONTRADICTING_REPLY])
def test_tool_calls_are_forwarded_without_flagged_text(proxy, complete, content):
    client, _ = proxy({"content": content, "tool_calls": [TOOL_CALL]})
    tool_messages = [
        {"role": "assistant", "tool_calls": [TOOL_CALL]},
        {"role": "tool", "content": "ok"},
    ]
    message = complete(client, [*MESSAGES, *tool_messages]).choices[0].message
    assert (message.content, [call.function.name for call in message.tool_calls]) == (
        None,
        ["look"],
    )


def test_checked_sentence_is_streamed_and_a_later_flagged_one_is_withheld(proxy):
    first_chunk_received = threading.Event()

    async def iter_events():
        yield format_chunk({"content": "Nice of you to ask."}) + format_chunk({"content": " I"})
        assert await asyncio.to_thread(first_chunk_received.wait, 20)
        yield (
            format_chunk({"content": CONTRADICTING_REPLY[1:]})
            + format_chunk({"content": " Bye."})
            + format_chunk({}, "stop")
        )

    client, _ = proxy(StreamingResponse(iter_events(), media_type="text/event-stream"), retries=0)
    text = ""
    for part in client.chat.completions.create(model="m", messages=MESSAGES, stream=True):
        first_chunk_received.set()
        text += part.choices[0].delta.content or ""
    assert text == "Nice of you to ask."


def test_operator_persona_and_keys_override_the_request(proxy, monkeypatch):
    monkeypatch.setenv("INCHARACTER_UPSTREAM_KEY", "operators")
    client, mock = proxy(
        CONTRADICTING_REPLY, key="ours", persona=parse_persona(["I have no pets."])
    )
    with pytest.raises(openai.AuthenticationError):
        client.models.list()
    completion = client.with_options(api_key="ours").chat.completions.create(
        model="m", messages=MESSAGES
    )
    assert (get_texts(completion), mock.keys) == ([CONTRADICTING_REPLY], ["Bearer operators"])


def test_rate_limit_error_is_forwarded_with_its_headers(proxy, complete):
    headers = {"retry-after": "7", "x-ratelimit-remaining-requests": "0", "set-cookie": "a=b"}
    body = json.dumps({"error": {"message": "Slow down", "code": "rate_limit_exceeded"}})
    with pytest.raises(openai.RateLimitError, match="Slow down") as raised:
        complete(proxy(Response(body, 429, headers, "application/json"))[0])
    assert [raised.value.response.headers.get(name) for name in headers] == ["7", "0", None]


@pytest.mark.parametrize(
    "response",
    [
        Response("<h1>Bad gateway</h1>", 503, media_type="text/html"),
        Response("", 307, {"location": "/elsewhere"}),
        Response("not json", media_type="application/json"),
        Response(
            json.dumps({"choices": [{"text": CONTRADICTING_REPLY}]}), media_type="application/json"
        ),
        Response(format_chunk({"content": CONTRADICTING_REPLY}), media_type="text/event-stream"),
        Response("data: {broken\n\n", media_type="text/event-stream"),
    ],
)
def test_malformed_upstream_response_is_an_openai_error(proxy, complete, response):
    with pytest.raises(openai.APIError, match="upstream"):
        complete(proxy(response)[0])


def test_unreachable_upstream_returns_502_and_a_timeout_returns_504(proxy, complete):
    with socket.socket() as unused, pytest.raises(openai.InternalServerError, match="502"):
        unused.bind(("127.0.0.1", 0))
        complete(proxy(url=f"http://127.0.0.1:{unused.getsockname()[1]}")[0])
    with pytest.raises(openai.InternalServerError, match="504"):
        complete(proxy(lambda: asyncio.sleep(1), timeout=0.2)[0])


def test_checker_failure_neither_sends_nor_logs_the_reply(proxy, checker, monkeypatch, capfd):
    def raise_error(case, *_):
        raise RuntimeError(case.reply)

    monkeypatch.setattr(checker, "check_part", raise_error)
    client, _ = proxy(CONSISTENT_REPLY, CONSISTENT_REPLY)
    for stream in (False, True):
        body = {"messages": MESSAGES, "stream": stream}
        response_text = httpx2.post(f"{client.base_url}chat/completions", json=body).text
        assert "nothing unchecked was sent" in response_text and "dogs" not in response_text
    assert "dogs" not in capfd.readouterr().err


def test_agent_serves_completions_without_an_upstream(serve, agent, complete):
    client = openai.OpenAI(
        base_url=f"{serve(create_app(agent.checker, lambda: agent))}/v1", api_key="none"
    )
    assert ["two dogs" in text for text in get_texts(complete(client, n=2))] == [True, True]
    assert [model.id for model in client.models.list()] == ["incharacter"]


def test_proxy_loads_the_agent_once_and_only_when_a_request_needs_it(serve, agent):
    load_agent = Mock(return_value=agent)
    mock = MockUpstream([CONTRADICTING_REPLY, CONSISTENT_REPLY])
    upstream = Upstream(f"{serve(mock.app)}/v1", 20, forward_keys=True)
    url = serve(create_app(agent.checker, load_agent, upstream=upstream))
    conversation = {"persona": ["I have two dogs."], "history": ["Any pets?"]}
    with httpx2.Client(base_url=url, timeout=60) as client:
        completion = client.post("/v1/chat/completions", json={"model": "m", "messages": MESSAGES})
        assert completion.json()["choices"][0]["message"]["content"] == CONSISTENT_REPLY
        verdict = client.post("/api/check", json=conversation | {"reply": CONTRADICTING_REPLY})
        assert verdict.json()["flagged"]
        load_agent.assert_not_called()
        for _ in range(2):
            assert client.post("/api/reply", json=conversation).status_code == 200
            load_agent.assert_called_once_with()


def test_chunks_after_the_finish_reason_cause_no_second_retry(proxy):
    body = (
        format_chunk({"role": "assistant", "content": CONTRADICTING_REPLY})
        + format_chunk({}, "stop")
        + format_chunk({"content": ""}, "stop")
    )
    client, mock = proxy(Response(body, media_type="text/event-stream"), CONSISTENT_REPLY)
    with client.chat.completions.stream(model="m", messages=MESSAGES) as stream:
        message = stream.get_final_completion().choices[0].message
    assert (message.role, message.content, len(mock.bodies)) == ("assistant", CONSISTENT_REPLY, 2)


def test_think_block_is_not_checked(proxy, complete):
    reply_with_think_block = (
        f"<think>{CONTRADICTING_REPLY} No, that is wrong.</think> {CONSISTENT_REPLY}"
    )
    assert get_texts(complete(proxy(reply_with_think_block)[0])) == [reply_with_think_block]


def test_retry_after_a_think_block_emits_only_one_block(proxy, complete):
    client, mock = proxy(
        f"<think>Hm. Pets.</think>{CONTRADICTING_REPLY}", f"<think>Again.</think>{CONSISTENT_REPLY}"
    )
    (text,) = get_texts(complete(client))
    assert (text.count("<think>"), text.partition("</think>")[2], len(mock.bodies)) == (
        1,
        CONSISTENT_REPLY,
        2,
    )


def test_think_blocks_in_the_history_are_not_premises(checker):
    history = ["Pets?", "<think>I have no pets.</think> Why do you ask?", "Just curious."]
    assert not checker.check("I have two dogs.", history=history).flagged


@pytest.mark.parametrize(
    ("messages", "reply"),
    [
        ([{"role": "user", "content": "Any pets?"}], CONTRADICTING_REPLY),
        (MESSAGES, "No tengo ninguna mascota en mi casa."),
    ],
)
def test_an_unchecked_reply_is_not_reported_as_passed(proxy, messages, reply):
    client, _ = proxy(reply)
    response = client.chat.completions.with_raw_response.create(model="m", messages=messages)
    assert response.headers["x-incharacter"] == "unchecked"
    assert get_texts(response.parse()) == [reply]
