"""The LiteLLM guardrail. The request bodies are those of LiteLLM 1.116.0, less its headers."""

import json
import logging
import re
import shutil
from pathlib import Path

import httpx2
import pytest
import yaml

from incharacter.guard.policy import DEFAULT_FALLBACK
from incharacter.server import litellm
from incharacter.server.app import create_app

from .mock_upstream import (
    CONSISTENT_REPLY,
    CONTRADICTING_REPLY,
    MESSAGES,
    SYSTEM,
    TOOL_CALL,
    MockUpstream,
)
from .processes import run_server

KEY, MASTER_KEY = "guardrail-test-key", "sk-local-test-5f1c9a7e3b2d4c6a8e0f"
POST_CALL = {
    "input_type": "response",
    "litellm_call_id": "8c29022e-9d2b-47f0-945b-5aa5410ac6f2",
    "litellm_trace_id": "645f8882-8d7f-4e63-b89c-be5d6f5d4235",
    "structured_messages": None,
    "images": None,
    "tools": None,
    "texts": [CONTRADICTING_REPLY],
    "request_data": {
        "user_api_key_hash": "litellm_proxy_master_key",
        "user_api_key_user_id": "default_user_id",
    },
    "litellm_version": "1.116.0",
    "additional_provider_specific_params": {},
    "tool_calls": None,
    "model": "m",
}
PRE_CALL = POST_CALL | {
    "input_type": "request",
    "structured_messages": MESSAGES,
    "texts": [message["content"] for message in MESSAGES],
}
NO_ACTION = {"action": "NONE"}
WITHOUT_ROLES, WITHOUT_MODEL = {"structured_messages": None}, {"model": None}


def build_change(*texts):
    return {"action": "GUARDRAIL_INTERVENED", "texts": list(texts)}


def build_block(reason):
    return {"action": "BLOCKED", "blocked_reason": reason}


def send_call(client, pre_call_fields, post_call_fields):
    assert client.post(litellm.GUARDRAIL_PATH, json=PRE_CALL | pre_call_fields).json() == NO_ACTION
    return client.post(litellm.GUARDRAIL_PATH, json=POST_CALL | post_call_fields).json()


def get_outcomes(client):
    pattern = r'replies_total\{outcome="(\w+)",reason="(.*)",route="litellm"\} (\d+)'
    matches = re.findall(pattern, client.get("/metrics").text)
    return {(outcome, reason): int(count) for outcome, reason, count in matches}


@pytest.fixture
def client(serve, agent, tmp_path):
    app = create_app(agent.checker, lambda: agent, key=KEY, record_path=tmp_path / "record.jsonl")
    with httpx2.Client(base_url=serve(app), headers={"x-api-key": KEY}, timeout=30) as client:
        yield client


def test_each_text_is_checked_counted_and_recorded(client, tmp_path):
    response = send_call(client, {}, {"texts": [CONSISTENT_REPLY, CONTRADICTING_REPLY]})
    assert response == build_change(CONSISTENT_REPLY, DEFAULT_FALLBACK)
    assert get_outcomes(client) == {("passed", ""): 1, ("replaced", ""): 1}
    record = json.loads((tmp_path / "record.jsonl").read_text())
    assert (record["id"], record["history"]) == (POST_CALL["litellm_call_id"], MESSAGES[1:])


def test_action_suits_the_reply_and_the_client(client):
    with_user_turn = {"texts": [f"{CONSISTENT_REPLY}\nUser: How nice!"]}
    parameters = {"additional_provider_specific_params": {"persona": ["I have two dogs."]}}
    for pre_call_fields, post_call_fields, expected in [
        ({}, {"texts": [CONSISTENT_REPLY]}, NO_ACTION),
        ({}, with_user_turn, build_change(CONSISTENT_REPLY)),
        ({}, {"tool_calls": [TOOL_CALL]}, build_change("")),
        ({}, {"tool_calls": [TOOL_CALL], "texts": []}, NO_ACTION),
        (
            {},
            {"texts": [json.dumps({"reply": CONTRADICTING_REPLY})]},
            build_block(litellm.BLOCKED_MESSAGE),
        ),
        ({}, WITHOUT_MODEL, build_change(DEFAULT_FALLBACK)),  # an Anthropic stream
        (WITHOUT_ROLES, {}, build_change(DEFAULT_FALLBACK)),  # Gemini
        (WITHOUT_ROLES | parameters | {"texts": ["Any pets?"]}, {}, build_change(DEFAULT_FALLBACK)),
        (WITHOUT_ROLES, WITHOUT_MODEL, build_block(DEFAULT_FALLBACK)),  # a Gemini stream
        (WITHOUT_ROLES, WITHOUT_MODEL | with_user_turn, NO_ACTION),
        (WITHOUT_ROLES, WITHOUT_MODEL | {"texts": ["...\nUser: Hi."]}, NO_ACTION),  # unchecked
    ]:
        assert send_call(client, pre_call_fields, post_call_fields) == expected


def test_unchecked_reply_is_not_reported_as_passed(client, caplog):
    caplog.set_level(logging.INFO, "incharacter")
    for fields in (
        {"litellm_call_id": "another-call"},
        {"request_data": {"user_api_key_hash": "another-client"}},
        WITHOUT_ROLES | {"texts": ["I have two dogs.", "And you?"]},
    ):
        assert send_call(client, fields, {}) == NO_ACTION
    assert get_outcomes(client) == {
        ("unchecked", litellm.NO_CONVERSATION): 2,
        ("unchecked", litellm.NO_ROLES): 1,
    }
    assert caplog.text.count(": unchecked (") == 3


def test_oldest_conversation_is_evicted(monkeypatch, request):
    monkeypatch.setattr(litellm, "_STORE_BYTES", 4_000)
    client = request.getfixturevalue("client")
    assert send_call(client, {}, {}) != NO_ACTION
    assert send_call(client, {"litellm_call_id": "another-call"}, {}) == NO_ACTION


def test_wrong_key_and_misspelt_parameter_are_rejected(client):
    response = client.post(litellm.GUARDRAIL_PATH, json=PRE_CALL, headers={"x-api-key": "wrong"})
    assert response.status_code == 401
    response = send_call(client, {"additional_provider_specific_params": {"persnoa": "x"}}, {})
    assert "persnoa" in response["error"]["message"]


def iter_client_requests(is_streamed):
    """Yield the path and body of a request in each client format."""
    prompt, question = SYSTEM["content"], MESSAGES[1]["content"]
    common = {"model": "m", "stream": is_streamed}
    yield "/v1/chat/completions", common | {"messages": MESSAGES}
    yield "/v1/messages", common | {"max_tokens": 50, "system": prompt, "messages": MESSAGES[1:]}
    method = "streamGenerateContent?alt=sse" if is_streamed else "generateContent"
    yield (
        f"/v1beta/models/m:{method}",
        {
            "systemInstruction": {"parts": [{"text": prompt}]},
            "contents": [{"role": "user", "parts": [{"text": question}]}],
        },
    )


@pytest.mark.skipif(not shutil.which("litellm"), reason="litellm is not on PATH")
def test_documented_configuration_in_a_real_proxy(client, serve, tmp_path):
    page = (Path(__file__).parents[2] / "docs/litellm.md").read_text()
    configuration = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    configuration["guardrails"][0]["litellm_params"]["api_base"] = str(client.base_url)
    mock = MockUpstream([CONSISTENT_REPLY, CONTRADICTING_REPLY] * 6)
    model = {"model": "hosted_vllm/m", "api_base": f"{serve(mock.app)}/v1", "api_key": "unused"}
    configuration["model_list"] = [{"model_name": "m", "litellm_params": model}]
    (configuration_path := tmp_path / "config.yaml").write_text(yaml.safe_dump(configuration))
    with run_server(
        ["litellm", "--config", configuration_path],
        "/health/liveliness",
        tmp_path / "litellm.log",
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        LITELLM_MASTER_KEY=MASTER_KEY,
        INCHARACTER_API_KEY=KEY,
    ) as url:
        headers = {"authorization": f"Bearer {MASTER_KEY}"}
        for path, body in (*iter_client_requests(False), *iter_client_requests(True)):
            passed, changed = (
                httpx2.post(url + path, json=body, headers=headers, timeout=60) for _ in range(2)
            )
            assert passed.is_success and "lovely" in passed.text, path
            assert DEFAULT_FALLBACK in changed.text and "pets" not in changed.text, path
            assert changed.is_success == ("streamGenerateContent" not in path), path
    assert get_outcomes(client) == {("passed", ""): 6, ("replaced", ""): 6}
