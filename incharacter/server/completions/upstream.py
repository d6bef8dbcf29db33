"""The client of the server that the proxy guards. Only the operator names that server."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx2
from starlette.exceptions import HTTPException

from incharacter.core import limits
from incharacter.generation.generator import get_authorization_header, normalize_base_url
from incharacter.server.completions.protocol import DONE, Json, build_format_error

_CONNECT_TIMEOUT_SECONDS = 5
_REQUEST_HEADERS = ("openai-", "http-referer", "x-title")
_RESPONSE_HEADERS = ("content-type", "retry-after", "x-ratelimit-", "x-should-retry", "openai-")


def select_response_headers(response: httpx2.Response) -> dict[str, str]:
    """Return the headers of the upstream's `response` that the client gets."""
    headers = {n: v for n, v in response.headers.items() if n.startswith(_RESPONSE_HEADERS)}
    if request_id := response.headers.get("x-request-id"):
        headers["x-upstream-request-id"] = request_id
    return headers


def parse_object(text: str | bytes) -> Json:
    """Return the JSON object in the upstream's `text`."""
    try:
        value = json.loads(text)
    except ValueError, RecursionError:
        raise build_format_error() from None
    if not isinstance(value, dict):
        raise build_format_error()
    return value


class Upstream:
    """An OpenAI-compatible server. Its failures are raised as HTTPException."""

    def __init__(self, url: str, timeout_seconds: float, forward_keys: bool) -> None:
        """With `forward_keys`, a client's API key is sent on to `url`."""
        self._timeout_seconds, self._key_header = timeout_seconds, get_authorization_header()
        self._request_headers = (*_REQUEST_HEADERS, *["authorization"] * forward_keys)
        self._client = httpx2.AsyncClient(
            base_url=normalize_base_url(url),
            timeout=httpx2.Timeout(
                timeout_seconds, connect=min(timeout_seconds, _CONNECT_TIMEOUT_SECONDS)
            ),
            limits=httpx2.Limits(max_connections=None),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),  # clients share it
        )

    async def send(
        self, path: str, client_headers: Mapping[str, str], body: Json | bytes | None
    ) -> httpx2.Response:
        """Return the unread response to a POST of `body` to `path`, or with no `body` to a GET."""
        headers = {n: v for n, v in client_headers.items() if n.startswith(self._request_headers)}
        content_type = client_headers.get("content-type") if isinstance(body, bytes) else None
        request = self._client.build_request(
            "GET" if body is None else "POST",
            path,
            content=json.dumps(body) if isinstance(body, dict) else body,
            headers=headers
            | self._key_header
            | {"content-type": content_type or "application/json"},
        )
        with self._convert_errors():
            async with asyncio.timeout(self._timeout_seconds):
                return await self._client.send(request, stream=True)

    async def read(self, response: httpx2.Response) -> bytes:
        """Return the body of `response`, and close it."""
        content = bytearray()
        try:
            with self._convert_errors():
                async with asyncio.timeout(self._timeout_seconds):
                    async for part in response.aiter_bytes():
                        content += part
                        if len(content) > limits.REQUEST_BYTES:
                            raise HTTPException(502, "The upstream's answer is too large.")
        finally:
            await response.aclose()
        return bytes(content)

    async def iter_events(self, response: httpx2.Response) -> AsyncIterator[Json | None]:
        """Yield the events of the streamed `response`, and None for its `DONE`.

        The timeout applies to each read, so a keep-alive comment resets it.
        """
        with self._convert_errors():
            async for event in httpx2.EventSource(response):
                if (data := event.data.strip()) == DONE:
                    yield None
                    return
                if data:
                    yield parse_object(data)

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError, httpx2.TimeoutException:
            message = f"The upstream did not answer in {self._timeout_seconds:g} s."
            raise HTTPException(504, message) from None
        except httpx2.HTTPError as error:
            raise HTTPException(502, f"The upstream failed ({type(error).__name__}).") from None
