"""Middleware, page rendering and uvicorn startup, shared by both servers."""

import ipaddress
import logging
import socket
from collections.abc import Callable, Mapping
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from incharacter.core.errors import InputError

logger = logging.getLogger(__name__)

_TEMPLATES = Environment(
    loader=PackageLoader("incharacter.server"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_SHUTDOWN_TIMEOUT_SECONDS = 120
_KEEP_ALIVE_SECONDS = 75  # exceeds a load balancer's idle timeout


def render_page(
    template: str, status: int = 200, csp_directives: str = "", **context: object
) -> HTMLResponse:
    """Render `template` with `context`, as a response with HTTP `status`.

    Its Content-Security-Policy blocks external resources and inline scripts, and also includes
    `csp_directives`.
    """
    html = _TEMPLATES.get_template(template).render(context)
    policy = f"default-src 'self'; img-src 'self' data:; base-uri 'none'; {csp_directives}"
    return HTMLResponse(html, status, {"Content-Security-Policy": policy})


class _PrivacyHeadersMiddleware:
    """Disables referrers and caching, since URLs and bodies hold rater tokens and chat text."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Referrer-Policy"] = "no-referrer"
                headers["X-Content-Type-Options"] = "nosniff"
                headers["Cache-Control"] = "no-store"
            await send(message)

        await self._app(scope, receive, send_with_headers)


def install_middleware(app: FastAPI, max_request_bytes: int) -> None:
    """Add static files, privacy headers and a body limit of `max_request_bytes` to `app`."""
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=max_request_bytes)
    app.add_middleware(_PrivacyHeadersMiddleware)


def is_loopback(host: str) -> bool:
    """Return whether `host` is a loopback address or `localhost`."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def run_server(
    build_app: Callable[[], FastAPI], host: str, port: int, links: Mapping[str, str]
) -> None:
    """Serve the result of `build_app` on `host` and `port`, and log the URLs of `links`.

    `links` maps labels to paths. The port is bound before `build_app` loads the models, so that a
    port in use is reported immediately.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # With the protocol named, asyncio turns off Nagle's algorithm, which delays replies by 40 ms.
    with socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((host, port))
        except OSError as error:
            raise InputError(
                f"can't listen on {host} port {port}: {error.strerror}. Use another `port`."
            ) from None
        config = uvicorn.Config(
            build_app(),
            access_log=False,
            log_level="warning",
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        )
        listener.listen(config.backlog)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        for label, path in links.items():
            logger.info("%s: %s%s", label, address, path)
        uvicorn.Server(config).run([listener])
