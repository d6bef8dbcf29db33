"""Authentication and load limits for `serve`."""

import secrets
from collections.abc import Sequence

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from incharacter.core import limits
from incharacter.server.errors import build_error_response
from incharacter.server.serving import is_loopback

_PROTECTED_PREFIXES = ("/api/", "/v1/", "/beta/", "/metrics")


class AccessControlMiddleware:
    """Limits the load on `app`, and requires the API `key`, or else a local or allowed origin."""

    def __init__(self, app: ASGIApp, key: str | None, allowed_origins: Sequence[str]) -> None:
        self._app, self._key, self._allowed_origins = app, key, allowed_origins
        self._active_count = self._buffered_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        response_started, received_bytes = False, 0

        async def receive_with_limit() -> Message:
            nonlocal received_bytes
            message = await receive()
            received_bytes += (size := len(message.get("body", b"")))
            self._buffered_bytes += size
            if size and self._buffered_bytes > limits.WAITING_BYTES:
                raise _build_overload_error()
            return message

        async def send_and_track(message: Message) -> None:
            nonlocal response_started
            response_started = True
            await send(message)

        self._active_count += 1
        try:
            self._require_access(Request(scope))
            await self._app(scope, receive_with_limit, send_and_track)
        except Exception as error:  # uvicorn would log a traceback, which can contain chat text
            response = build_error_response(error)
            if not response_started:
                await response(scope, receive, send)
        finally:
            self._active_count -= 1
            self._buffered_bytes -= received_bytes

    def _require_access(self, request: Request) -> None:
        if self._key is None:
            _require_local_origin(request, self._allowed_origins)
        elif request.scope["path"].startswith(_PROTECTED_PREFIXES) and not self._has_valid_key(
            request.headers
        ):
            message = "Send this server's API key, as in: Authorization: Bearer KEY"
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        if self._active_count > limits.WAITING_REQUESTS:
            raise _build_overload_error()
        length = request.headers.get("content-length", "")
        if length.isdigit() and int(length) > limits.REQUEST_BYTES:
            raise HTTPException(413)

    def _has_valid_key(self, headers: Headers) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        tokens = [token] if scheme.lower() == "bearer" else []
        tokens += headers.getlist("x-api-key")  # LiteLLM's header for a guardrail's `api_key`
        key = str(self._key).encode()
        return any(secrets.compare_digest(token.strip().encode(), key) for token in tokens)


def _build_overload_error() -> HTTPException:
    return HTTPException(503, "Too many requests are waiting.", {"Retry-After": "1"})


def _require_local_origin(request: Request, allowed_origins: Sequence[str]) -> None:
    """Reject `request` unless its host is a loopback one, and its origin the same or allowed.

    Without an API key, this stops other sites from reaching the server through a browser.
    """
    server_origin = f"{request.url.scheme}://{request.url.netloc}"
    if not is_loopback(request.url.hostname or ""):
        raise HTTPException(403, "Set INCHARACTER_API_KEY to accept other hosts.")
    if request.headers.get("origin", server_origin) not in (server_origin, *allowed_origins):
        raise HTTPException(403, "Start the server with --allow-origin to accept this origin.")
