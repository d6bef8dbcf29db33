"""Prometheus metrics, and the middleware that times each request and gives it an id."""

import re
import secrets
import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from incharacter.server.scheduler import FairScheduler

REQUEST_ID_HEADER = "x-request-id"
_VALID_REQUEST_ID = re.compile(r"[A-Za-z0-9][\w.:-]{0,127}", re.ASCII)
_BUCKET_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)
_CLIENT_CLOSED_REQUEST = 499


class Metrics:
    """The metrics of one server. No label holds chat text."""

    def __init__(self, scheduler: FairScheduler) -> None:
        self.registry = registry = CollectorRegistry()
        self.replies = Counter(
            "incharacter_replies",
            "Guarded replies.",
            ["route", "outcome", "reason"],
            registry=registry,
        )
        self.retries = Counter("incharacter_retries", "Retries of replies.", registry=registry)
        self.request_seconds = Histogram(
            "incharacter_request_seconds",
            "The latency of requests, including the upstream's.",
            ["route", "status"],
            buckets=_BUCKET_SECONDS,
            registry=registry,
        )
        self.check_seconds = Histogram(
            "incharacter_check_seconds",
            "The latency of the guard's checks, including their time in the queue.",
            buckets=_BUCKET_SECONDS,
            registry=registry,
        )
        Gauge(
            "incharacter_queue_depth", "Jobs that wait for a core.", registry=registry
        ).set_function(lambda: scheduler.queue_depth)


class ObservabilityMiddleware:
    """Times `app`'s requests in `metrics`. Each keeps its client's id, or gets a new one."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request_id = Headers(scope=scope).get(REQUEST_ID_HEADER, "")
        if not _VALID_REQUEST_ID.fullmatch(request_id):
            request_id = secrets.token_hex(12)
        scope.setdefault("state", {})["request_id"] = request_id
        status, started_at = _CLIENT_CLOSED_REQUEST, time.perf_counter()

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)[REQUEST_ID_HEADER] = request_id
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        finally:
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.request_seconds.labels(route, status).observe(
                time.perf_counter() - started_at
            )
