"""How a stream continues, ends and reports its outcome."""

import asyncio
import json

import pytest
from fastapi import Response
from fastapi.responses import StreamingResponse

from incharacter.guard.policy import DEFAULT_FALLBACK

from .mock_upstream import CONSISTENT_REPLY, CONTRADICTING_REPLY, MESSAGES, format_chunk, get_texts

OPENING = "Nice of you to ask."


def read_stream(client, messages=MESSAGES, **options):
    """Return the streamed text, and the report in the last chunk."""
    chunks = list(
        client.chat.completions.create(model="m", messages=messages, stream=True, **options)
    )
    text = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
    return text, chunks[-1].incharacter


@pytest.mark.parametrize("continuation", ["I have two dogs.", f"{OPENING} I have two dogs."])
def test_upstream_continues_from_the_sent_text_without_repeating_it(proxy, continuation):
    client, mock = proxy(f"{OPENING} {CONTRADICTING_REPLY} Bye.", continuation)
    text, report = read_stream(client)
    assert (text, report["outcome"]) == (f"{OPENING} I have two dogs.", "retried")
    assert mock.bodies[1]["stream"]
    assert mock.bodies[1]["messages"][-2] == {"role": "assistant", "content": OPENING}


def test_failed_continuation_ends_with_the_quotation_closed(proxy):
    client, _ = proxy(
        f'*She smiles.* "{OPENING} {CONTRADICTING_REPLY}"', CONTRADICTING_REPLY, retries=1
    )
    text, report = read_stream(client)
    assert (text, report["outcome"]) == (f'*She smiles.* "{OPENING}"', "replaced")


def test_hold_retries_the_whole_reply(proxy):
    client, mock = proxy(f"{OPENING} {CONTRADICTING_REPLY}", CONSISTENT_REPLY, hold=True)
    assert read_stream(client)[0] == CONSISTENT_REPLY
    assert len(mock.bodies[1]["messages"]) == len(MESSAGES)


def test_last_chunk_reports_an_unchecked_reply(proxy):
    _, report = read_stream(proxy(CONTRADICTING_REPLY)[0], MESSAGES[1:])
    assert report["outcome"] == "unchecked" and "no persona" in report["reason"]


@pytest.mark.parametrize(
    ("delta", "expected"),
    [
        ({"content": CONSISTENT_REPLY}, CONSISTENT_REPLY),
        ({"content": CONTRADICTING_REPLY}, DEFAULT_FALLBACK),
        ({"audio": {"transcript": CONSISTENT_REPLY, "data": "AAAA"}}, ""),
        ({"audio": {"transcript": CONTRADICTING_REPLY, "data": "AAAA"}}, DEFAULT_FALLBACK),
    ],
)
def test_stream_may_end_with_done_and_no_finish_reason(proxy, delta, expected):
    response = Response(format_chunk(delta) + "data: [DONE]\n\n", media_type="text/event-stream")
    chunks = list(
        proxy(response, retries=0)[0].chat.completions.create(
            model="m", messages=MESSAGES, stream=True
        )
    )
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == expected
    assert ("AAAA" in str(chunks), chunks[-1].choices[0].finish_reason) == (not expected, "stop")


def test_keep_alive_comments_reset_the_timeout_of_a_retry(proxy):
    async def iter_events():
        for _ in range(8):
            yield ": ping\n\n"
            await asyncio.sleep(0.2)
        yield format_chunk({"content": CONSISTENT_REPLY}, "stop")

    retry = StreamingResponse(iter_events(), media_type="text/event-stream")
    assert read_stream(proxy(CONTRADICTING_REPLY, retry, timeout=1)[0])[0] == CONSISTENT_REPLY


@pytest.mark.parametrize("label", ["You", "**User**", "{{user}}"])
def test_reply_is_cut_where_it_writes_the_users_turn(proxy, complete, label):
    client, _ = proxy(f"{CONSISTENT_REPLY}\n{label}: Can I meet them?\nMira: Of course!")
    assert get_texts(complete(client)) == [CONSISTENT_REPLY]


def test_json_is_never_replaced_by_prose_even_without_a_response_format(proxy):
    client, _ = proxy(json.dumps({"mood": "Calm. Happy.", "reply": CONTRADICTING_REPLY}), retries=0)
    text, report = read_stream(client)
    assert (text, report["outcome"]) == ("", "replaced")


def test_filtered_reply_is_never_retried(proxy):
    body = format_chunk({"content": CONTRADICTING_REPLY}, "content_filter")
    client, mock = proxy(Response(body, media_type="text/event-stream"))
    assert (read_stream(client)[1]["reason"], len(mock.bodies)) == ("exempt: refusal", 1)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (
            f"{CONTRADICTING_REPLY} Use <think> and </think> tags. Bye.",
            "Use <think> and </think> tags. Bye.",
        ),
        (f"{OPENING}\nHere is the truth:\n1. {CONTRADICTING_REPLY}\n2. Bye.", OPENING),
    ],
)
def test_stream_neither_leaks_flagged_text_nor_ends_on_an_introduction(proxy, reply, expected):
    assert read_stream(proxy(reply, retries=0)[0])[0] == expected
