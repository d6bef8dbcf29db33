"""Convert `serve` errors to OpenAI's format, without logging chat text."""

import json
import logging
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from incharacter.core import limits
from incharacter.core.errors import InCharacterError, InputError

logger = logging.getLogger(__name__)


class ErrorResponse(BaseModel):
    """An error in OpenAI's format."""

    error: dict[str, str | None]


ERROR_RESPONSES: Any = {status: {"model": ErrorResponse} for status in ("4XX", "5XX", 422)}


class AsciiJSONResponse(JSONResponse):
    """A JSON response with ASCII escapes, so that text with a lone surrogate can be encoded."""

    def render(self, content: Any) -> bytes:
        """Serialize `content` as ASCII JSON."""
        return json.dumps(content).encode()


def build_error_body(status: int, message: str) -> dict[str, Any]:
    """Return an OpenAI error object with `message`, whose type depends on the HTTP `status`."""
    error_type = "invalid_request_error" if status < 500 else "server_error"
    return {"error": {"message": message, "type": error_type, "param": None, "code": None}}


def describe_error(error: Exception) -> tuple[int, str]:
    """Return the HTTP status and message for `error`. Log only the type of an unexpected one."""
    if isinstance(error, HTTPException):
        too_large = f"The request is over the limit of {limits.REQUEST_BYTES:,} bytes."
        return error.status_code, too_large if error.status_code == 413 else error.detail
    if isinstance(error, RequestValidationError):
        details = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:3])
        return 422, "; ".join(details) + ". Send a JSON object, as application/json."
    if isinstance(error, InCharacterError):
        return 400 if isinstance(error, InputError) else 502, str(error)
    logger.error("a request failed with %s", type(error).__name__)
    return 500, "The server failed, so nothing unchecked was sent."


def build_error_response(error: Exception) -> Response:
    """Return the HTTP response for `error`, in OpenAI's format."""
    status, message = describe_error(error)
    return AsciiJSONResponse(
        build_error_body(status, message), status, getattr(error, "headers", None)
    )


def install_error_handlers(app: FastAPI) -> None:
    """Make `app` respond to expected exceptions in OpenAI's error format."""

    async def handle_error(_: Request, error: Exception) -> Response:
        return build_error_response(error)

    for error_type in (HTTPException, RequestValidationError, InCharacterError):
        app.add_exception_handler(error_type, handle_error)
