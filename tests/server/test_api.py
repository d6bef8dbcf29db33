import signal
import socket
import time

import httpx2
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis.specs.openapi.checks import response_schema_conformance

from incharacter import Agent
from incharacter.core import limits
from incharacter.evaluation.speed.process import ServerProcess
from incharacter.server.app import create_app

CONVERSATION = {"persona": ["I have two dogs."], "history": ["Any pets?"]}


@pytest.fixture
def api(serve, agent):
    with httpx2.Client(
        base_url=serve(create_app(agent.checker, lambda: agent)), timeout=60
    ) as client:
        yield client


def test_each_endpoint_matches_the_python_api(api, agent):
    check_response = api.post("/api/check", json=CONVERSATION | {"reply": "I have no pets."}).json()
    assert (check_response["flagged"], check_response["evidence"]) == (True, "I have two dogs.")
    candidates = ["I have no pets.", "Two dogs!", "It rains."]
    order = api.post("/api/rank", json=CONVERSATION | {"candidates": candidates}).json()["order"]
    assert order == [candidate.index for candidate in agent.rank(candidates, **CONVERSATION)]
    reply_response = api.post("/api/reply", json=CONVERSATION).json()
    expected = agent.respond(**CONVERSATION)
    assert (reply_response["reply"], reply_response["source"]) == (expected.text, expected.source)
    agent_without_checker = Agent(
        agent.sources, agent.ranker, None, min_score=agent.min_score, judge=agent.judge
    )
    assert reply_response["without_reranking"] == agent_without_checker.respond(**CONVERSATION).text


@pytest.mark.parametrize(
    ("request_options", "status", "message"),
    [
        ({"json": {"personna": ["a"], "reply": "b"}}, 422, "personna"),
        ({"json": {"reply": "x" * (limits.TEXT_CHARACTERS + 1)}}, 400, "the limit is"),
        ({"json": {"reply": "a", "history": [{"role": "cat"}]}}, 400, "role"),
        ({"content": "[" * 100_000, "headers": {"content-type": "application/json"}}, 400, ""),
        ({"content": b" " * (limits.REQUEST_BYTES + 1)}, 413, "limit"),
        ({"json": {"reply": "a"}, "headers": {"host": "rebound.example"}}, 403, "API_KEY"),
        (
            {"json": {"reply": "a"}, "headers": {"origin": "https://other.example"}},
            403,
            "--allow-origin",
        ),
    ],
)
def test_invalid_request_is_rejected_with_its_cause(api, request_options, status, message):
    response = api.post("/api/check", **request_options)
    assert response.status_code == status
    assert message in response.json()["error"]["message"]


@pytest.mark.parametrize("path", ["/api/check", "/api/rank", "/api/reply", "/v1/chat/completions"])
def test_generated_requests_cause_no_server_error(api, path):
    operation = schemathesis.openapi.from_url(f"{api.base_url}/openapi.json")[path]["POST"]

    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(operation.as_strategy())
    def run_case(case):
        checks = [schemathesis.checks.not_a_server_error, response_schema_conformance]
        case.validate_response(case.call(), checks=checks)

    run_case()


def test_in_flight_request_completes_on_shutdown():
    body = b'{"persona": ["I have two dogs."], "reply": "I have no pets."}'
    head = (
        "POST /api/check HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n"
    )
    with ServerProcess("serve") as server:
        port = int(server.url.rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
            connection.sendall(head.encode())
            assert b"100 Continue" in connection.recv(100)
            server.process.send_signal(signal.SIGTERM)
            with pytest.raises(httpx2.TransportError):
                for _ in range(1000):
                    httpx2.get(f"{server.url}/health")
            connection.sendall(body)
            assert b'"flagged": true' in connection.makefile("rb").read()
        server.process.wait(60)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/api/rank", {"candidates": ["a"] * (limits.REQUEST_CANDIDATES + 1)}),
        ("/api/coherence", {"history": ["a"], "reply": "b", "persona": []}),
        (
            "/v1/chat/completions",
            {"messages": [{"role": "user", "content": "a"}], "n": limits.CHOICES + 1},
        ),
    ],
)
def test_oversized_or_unknown_field_is_rejected(api, path, body):
    response = api.post(path, json=body)
    assert response.status_code in (400, 422)
    assert list(body)[-1] in response.json()["error"]["message"]


@pytest.mark.parametrize(("limit", "size"), [("WAITING_REQUESTS", 1), ("WAITING_BYTES", 1000)])
def test_overloaded_server_returns_503_and_recovers(api, monkeypatch, limit, size):
    def wait_for_status(status):
        deadline = time.monotonic() + 30
        while api.post("/api/check", json={"reply": "a" * 200}).status_code != status:
            assert time.monotonic() < deadline

    monkeypatch.setattr(limits, limit, size)
    with socket.create_connection(("127.0.0.1", api.base_url.port)) as pending_connection:
        head = "POST /api/check HTTP/1.1\r\nHost: localhost\r\nContent-Length: 5000\r\n\r\n"
        pending_connection.sendall(head.encode() + b" " * 900)
        wait_for_status(503)
    wait_for_status(200)
