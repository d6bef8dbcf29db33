"""The guard proxy's generation routes."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

import httpx2
from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from incharacter.core.dialogue import Persona
from incharacter.guard.policy import Outcome
from incharacter.guard.session import get_unchecked_reason
from incharacter.server.completions.chat import ChatDialect
from incharacter.server.completions.forwarding import relay_response
from incharacter.server.completions.protocol import (
    DONE,
    EVENT_STREAM,
    EXTENSION_FIELD,
    Dialect,
    Json,
    format_data,
)
from incharacter.server.completions.requests import ChatBody, ResponsesBody, TextBody, read_request
from incharacter.server.completions.responses import ResponsesDialect
from incharacter.server.completions.stream import iter_guarded_events
from incharacter.server.completions.text import TextDialect
from incharacter.server.completions.transaction import Transaction, UpstreamEventError
from incharacter.server.completions.upstream import Upstream, parse_object, select_response_headers
from incharacter.server.errors import AsciiJSONResponse, build_error_body, describe_error
from incharacter.server.guard_service import GuardService

OUTCOME_HEADER, REASON_HEADER = "x-incharacter", "x-incharacter-reason"
_KEEP_ALIVE_SECONDS = 10


def create_proxy_router(
    upstream: Upstream, service: GuardService, persona: Persona | None
) -> APIRouter:
    """Return the routes that guard `upstream`. `persona` replaces the system prompt's."""
    router = APIRouter(prefix="/v1")

    async def guard_request(dialect: Dialect, request: Request, body: Json) -> Response:
        prompt = await service.scheduler.run(read_request, dialect, body, persona)
        body = {name: value for name, value in body.items() if name != EXTENSION_FIELD}
        transaction = Transaction(
            service, upstream, dialect, body, prompt, request.headers, request.state.request_id
        )
        response = await upstream.send(dialect.path, request.headers, body)
        if not response.is_success:
            return await relay_response(upstream, response)
        build_response = _build_stream if body.get("stream") else _build_whole_response
        return await build_response(transaction, response)

    @router.post(f"/{ChatDialect.path}", name="chat completion")
    async def create_chat_completion(request: Request, body: ChatBody) -> Response:
        """Return the upstream's reply, once it is checked."""
        return await guard_request(ChatDialect(), request, body)

    @router.post(f"/{ResponsesDialect.path}", name="response")
    async def create_response(request: Request, body: ResponsesBody) -> Response:
        """Return the upstream's response, once its text is checked."""
        return await guard_request(ResponsesDialect(), request, body)

    @router.post(f"/{TextDialect.path}", name="completion")
    async def create_completion(request: Request, body: TextBody) -> Response:
        """Return the upstream's completion. It is checked only if a persona is given."""
        return await guard_request(TextDialect(), request, body)

    return router


def _build_outcome_headers(outcome: str | None, reason: str | None) -> dict[str, str]:
    ascii_reason = " ".join((reason or "").split()).encode("ascii", "backslashreplace").decode()
    return {OUTCOME_HEADER: str(outcome)} | ({REASON_HEADER: ascii_reason} if reason else {})


async def _build_whole_response(transaction: Transaction, response: httpx2.Response) -> Response:
    headers = select_response_headers(response) | {"content-type": "application/json"}
    data = parse_object(content := await transaction.upstream.read(response))
    if data.get("error") and not (data.get("choices") or data.get("output")):
        return AsciiJSONResponse({"error": data["error"]}, 502, headers)
    edited = await transaction.guard_response(data)
    headers |= _build_outcome_headers(**transaction.describe_outcome())
    return AsciiJSONResponse(edited, headers=headers) if edited else Response(content, 200, headers)


async def _build_stream(transaction: Transaction, response: httpx2.Response) -> Response:
    headers = select_response_headers(response)
    headers |= {"content-type": EVENT_STREAM, "x-accel-buffering": "no"}
    if reason := get_unchecked_reason(transaction.prompt):
        headers |= _build_outcome_headers(Outcome.UNCHECKED, reason)
    return StreamingResponse(
        _add_keep_alives(_iter_stream_text(transaction, response)), headers=headers
    )


async def _add_keep_alives(texts: AsyncGenerator[str]) -> AsyncIterator[str]:
    """Yield `texts`, and a comment whenever they pause, as they do while a reply is withheld."""
    queue: asyncio.Queue[str | None] = asyncio.Queue(1)

    async def fill_queue() -> None:
        async with aclosing(texts):
            async for text in texts:
                await queue.put(text)
        await queue.put(None)

    producer = asyncio.create_task(fill_queue())
    try:
        while True:
            try:
                text = await asyncio.wait_for(queue.get(), _KEEP_ALIVE_SECONDS)
            except TimeoutError:
                text = ": keep-alive\n\n"
            if text is None:
                return
            yield text
    finally:
        producer.cancel()


async def _iter_stream_text(
    transaction: Transaction, response: httpx2.Response
) -> AsyncGenerator[str]:
    dialect = transaction.dialect
    try:
        async for events in iter_guarded_events(transaction, response):
            if events:
                yield "".join(map(dialect.format_event, events))
        if dialect.ends_with_done:
            yield format_data(DONE)
    except UpstreamEventError as error:
        fields = error.event.items()
        yield dialect.format_event({name: value for name, value in fields if name != "choices"})
    except Exception as error:  # the status has been sent, so the error is an event
        yield dialect.format_event(build_error_body(*describe_error(error)))
    finally:
        await response.aclose()
