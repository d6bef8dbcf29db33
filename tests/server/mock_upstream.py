"""A scripted OpenAI-compatible upstream, and the requests that the proxy's tests share."""

import json
import re

from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse

SYSTEM = {"role": "system", "content": "You are Mira. You have two dogs. Answer briefly."}
MESSAGES = [SYSTEM, {"role": "user", "content": "Do you have any pets?"}]
CONSISTENT_REPLY, CONTRADICTING_REPLY = (
    "I have two dogs.  They are lovely!",
    "I don't have any pets.",
)
USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
COMMON_FIELDS = {"id": "c1", "created": 1, "model": "m", "novel_field": 7}
CHUNK = COMMON_FIELDS | {"object": "chat.completion.chunk"}
TOOL_CALL = {"id": "t1", "type": "function", "function": {"name": "look", "arguments": "{}"}}


def format_chunk(delta, finish_reason=None, index=0):
    choice = {"index": index, "delta": delta, "finish_reason": finish_reason}
    return f"data: {json.dumps(CHUNK | {'choices': [choice]})}\n\n"


def iter_stream_events(replies):
    for index, message in enumerate(replies):
        yield format_chunk({"role": "assistant"}, index=index)
        for word in re.findall(r"\s*\S+", message["content"] or ""):
            yield format_chunk({"content": word}, index=index)
        for call in message.get("tool_calls", ()):
            yield format_chunk({"tool_calls": [call | {"index": 0}]}, index=index)
        yield format_chunk({}, "tool_calls" if "tool_calls" in message else "stop", index)
    yield f"data: {json.dumps(CHUNK | {'choices': [], 'usage': USAGE})}\n\ndata: [DONE]\n\n"


def build_stream(events):
    text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return Response(text, media_type="text/event-stream")


def build_text_completion(text, is_streamed):
    def build_part(text, finish_reason=None):
        return COMMON_FIELDS | {
            "choices": [{"index": 0, "text": text, "finish_reason": finish_reason}]
        }

    if not is_streamed:
        return build_part(text, "stop")
    return build_stream([*map(build_part, re.findall(r"\s*\S+", text)), build_part("", "stop")])


def iter_response_events(text):
    part = {"type": "output_text", "text": text, "annotations": []}
    item = {"type": "message", "id": "m1", "role": "assistant", "content": [part]}
    response = {"id": "r1", "object": "response", "status": "completed", "output": [item]}
    position = {"item_id": "m1", "output_index": 0, "content_index": 0, "logprobs": []}
    events = [
        ("created", {"response": response | {"status": "in_progress", "output": []}}),
        ("output_item.added", {"output_index": 0, "item": item | {"content": []}}),
        ("content_part.added", position | {"part": part | {"text": ""}}),
        *(("output_text.delta", position | {"delta": w}) for w in re.findall(r"\s*\S+", text)),
        ("output_text.done", position | {"text": text}),
        ("content_part.done", position | {"part": part}),
        ("output_item.done", {"output_index": 0, "item": item}),
        ("completed", {"response": response | {"usage": {"total_tokens": 15}}}),
    ]
    for number, (name, fields) in enumerate(events):
        yield {"type": f"response.{name}", "sequence_number": number} | fields


class MockUpstream:
    """Returns `responses` in order: each is a text, a message, a list of those, or a `Response`."""

    def __init__(self, responses):
        self.responses, self.bodies, self.keys, self.app = list(responses), [], [], FastAPI()
        for path in ("chat/completions", "completions", "responses", "embeddings"):
            self.app.post(f"/v1/{path}")(self.create_completion)
        self.app.get("/v1/models")(lambda: {"object": "list", "data": [{"id": "m"}]})

    async def create_completion(self, request: Request):
        self.bodies.append(body := await request.json())
        self.keys.append(request.headers.get("authorization"))
        if callable(response := self.responses.pop(0)) and not isinstance(response, Response):
            return await response()
        if isinstance(response, Response):
            return response
        if request.url.path == "/v1/responses":
            events = list(iter_response_events(response))
            return build_stream(events) if body.get("stream") else events[-1]["response"]
        if request.url.path == "/v1/completions":
            return build_text_completion(response, body.get("stream"))
        replies = [
            {"role": "assistant"} | ({"content": item} if isinstance(item, str) else item)
            for item in (response if isinstance(response, list) else [response])
        ]
        if body.get("stream"):
            return StreamingResponse(iter_stream_events(replies), media_type="text/event-stream")
        choices = [
            {"index": i, "message": m, "finish_reason": "stop"} for i, m in enumerate(replies)
        ]
        return COMMON_FIELDS | {"choices": choices, "usage": USAGE}


def get_texts(completion):
    return [choice.message.content for choice in completion.choices]
