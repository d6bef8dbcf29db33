"""The official client, through the proxy, against real inference servers.

The llama.cpp cases need `llama-server` on PATH, and INCHARACTER_TEST_GGUF set to a GGUF file of
MODEL. `transformers serve` is installed with the project, but is slow to start, so its cases need
INCHARACTER_TEST_TRANSFORMERS=1. The last two tests cover, with the mock, faults that they found.
"""

import json
import os
import shutil
import sys

import pytest
from fastapi import Response

from .mock_upstream import CONSISTENT_REPLY, CONTRADICTING_REPLY, SYSTEM
from .processes import run_server

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION, OPENING = "Where do you live?", "Good question!"
REPLY = f"{OPENING} I live in Paris."
# With greedy decoding the model repeats REPLY, which this persona contradicts.
MESSAGES = [
    *[{"role": "user", "content": QUESTION}, {"role": "assistant", "content": REPLY}] * 2,
    {"role": "user", "content": QUESTION},
]
OPTIONS = {
    "model": MODEL,
    "temperature": 0,
    "extra_body": {
        "incharacter": {"persona": ["I live in Oslo."], "retire_facts": ["I live in Paris."]}
    },
}
MAX_TOKENS = 9


@pytest.fixture(scope="module", params=["transformers", "llama.cpp"])
def upstream_url(request, tmp_path_factory):
    if request.param == "transformers":
        if not os.environ.get("INCHARACTER_TEST_TRANSFORMERS"):
            pytest.skip("INCHARACTER_TEST_TRANSFORMERS is not set")
        command = [sys.executable, "-m", "transformers.cli.transformers", "serve", MODEL]
        command += ["--device", "cpu", "--dtype", "float32"]
    else:
        model_path = os.environ.get("INCHARACTER_TEST_GGUF")
        if not (model_path and shutil.which("llama-server")):
            pytest.skip("llama-server is not on PATH, or INCHARACTER_TEST_GGUF is not set")
        command = ["llama-server", "--model", model_path, "--threads", "1", "--ctx-size", "2048"]
    log_path = tmp_path_factory.mktemp("upstream") / "server.log"
    with run_server(command, "/health", log_path, OMP_NUM_THREADS="1") as url:
        yield url


def request_chat(client, is_streamed):
    options = OPTIONS | {"messages": MESSAGES, "max_tokens": MAX_TOKENS}
    if not is_streamed:
        return client.chat.completions.create(**options).choices[0].message.content
    with client.chat.completions.stream(**options) as stream:
        return stream.until_done().current_completion_snapshot.choices[0].message.content


def request_completion(client, is_streamed):
    prompt = f"Bob: {QUESTION}\nMira: {REPLY}\n" * 2 + f"Bob: {QUESTION}\nMira:"
    result = client.completions.create(
        prompt=prompt, max_tokens=MAX_TOKENS, stream=is_streamed, **OPTIONS
    )
    parts = result if is_streamed else [result]
    return "".join(choice.text for part in parts for choice in part.choices)


def request_response(client, is_streamed):
    items = [message | {"type": "message"} for message in MESSAGES]
    result = client.responses.create(
        input=items, max_output_tokens=MAX_TOKENS, stream=is_streamed, **OPTIONS
    )
    if not is_streamed:
        return result.output_text
    events = list(result)
    text = "".join(event.delta for event in events if event.type == "response.output_text.delta")
    assert text == events[-1].response.output_text
    return text


@pytest.mark.parametrize("is_streamed", [False, True], ids=["non-streamed", "streamed"])
@pytest.mark.parametrize("request_text", [request_chat, request_completion, request_response])
def test_flagged_reply_is_retried(proxy, upstream_url, request_text, is_streamed, tmp_path, caplog):
    record_path = tmp_path / "record.jsonl"
    client, _ = proxy(url=upstream_url, retries=1, timeout=60, record=record_path)
    text = request_text(client, is_streamed)
    record = json.loads(record_path.read_text())
    assert record["outcome"] in ("retried", "replaced") and "I live in Paris" in record["reply"]
    assert text == record["sent"] and "I live in Paris" not in text
    assert text.lstrip().startswith(OPENING) or not is_streamed
    assert "a retry failed" not in caplog.text


def test_completion_is_cut_at_the_next_labelled_turn(proxy):
    client, _ = proxy(f" {CONSISTENT_REPLY}\nBob: Any cats?\nMira: No.")
    completion = client.completions.create(prompt="Bob: Any pets?\nMira:", **OPTIONS)
    assert completion.choices[0].text == f" {CONSISTENT_REPLY}"


def test_continuation_of_a_response_has_a_typed_item_and_logs_its_failure(proxy, caplog):
    client, mock = proxy(f"Nice of you to ask. {CONTRADICTING_REPLY}", Response(status_code=400))
    list(
        client.responses.create(
            model="m", instructions=SYSTEM["content"], input="Any pets?", stream=True
        )
    )
    assert mock.bodies[1]["input"][-2]["type"] == "message"
    assert "a retry failed. The upstream answered 400." in caplog.text
