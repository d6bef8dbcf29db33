"""The `serve` application: the web chat, the HTTP API, and OpenAI-compatible completions."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from threading import Condition

from cachetools import cached
from fastapi import APIRouter, Depends, FastAPI, Response
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.middleware.cors import CORSMiddleware

from incharacter.agents.agent import Agent
from incharacter.core import limits
from incharacter.core.dialogue import Persona
from incharacter.guard.guard import Guard
from incharacter.guard.policy import GuardPolicy
from incharacter.nli.checker import Checker
from incharacter.server.access_control import AccessControlMiddleware
from incharacter.server.api import create_api_router
from incharacter.server.chat_page import create_chat_page_router
from incharacter.server.completions.agent_completions import create_agent_router
from incharacter.server.completions.forwarding import (
    create_forwarding_router,
    refuse_unguarded_route,
)
from incharacter.server.completions.proxy import create_proxy_router
from incharacter.server.completions.upstream import Upstream
from incharacter.server.disconnect import CancelOnDisconnectMiddleware
from incharacter.server.errors import install_error_handlers
from incharacter.server.guard_service import GuardService
from incharacter.server.inspection import create_inspection_router
from incharacter.server.litellm import create_litellm_router
from incharacter.server.metrics import Metrics, ObservabilityMiddleware
from incharacter.server.persona_upload import create_persona_router
from incharacter.server.scheduler import FairScheduler
from incharacter.server.serving import install_middleware

_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
# This only declares the key to /docs. AccessControlMiddleware checks it.
_KEY_SCHEME = HTTPBearer(auto_error=False, description="INCHARACTER_API_KEY, or the upstream's key")


def create_app(
    checker: Checker,
    load_agent: Callable[[], Agent],
    persona: Persona | None = None,
    key: str | None = None,
    upstream: Upstream | None = None,
    policy: GuardPolicy | None = None,
    record_path: Path | None = None,
    allowed_origins: Sequence[str] = (),
) -> FastAPI:
    """Return the application that `incharacter serve` runs.

    Args:
        checker: Checks replies for `/api/check` and for the guard.
        load_agent: Loads the agent. With `upstream`, it is called only when a request needs it.
        persona: The persona of requests that have none.
        key: The API key that clients must send. Without one, only local clients are accepted.
        upstream: The server that `/v1` guards. Without one, `/v1` serves the agent.
        policy: How the guard responds to a flagged reply.
        record_path: The JSON Lines file that flagged replies are appended to.
        allowed_origins: The origins of the web pages that may call the server.
    """
    get_agent = cached({}, condition=Condition())(load_agent)
    app: FastAPI = FastAPIOffline(
        title="incharacter",
        version=version("incharacter"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    scheduler = FairScheduler()
    metrics = Metrics(scheduler)
    service = GuardService(Guard(checker, policy), scheduler, metrics, record_path)
    routers = [
        create_api_router(get_agent, checker, scheduler, persona or Persona()),
        create_inspection_router(scheduler, persona),
        create_persona_router(scheduler),
        create_litellm_router(service, persona),
    ]
    if upstream:
        routers += [
            create_proxy_router(upstream, service, persona),
            create_forwarding_router(upstream),
        ]
    else:
        routers.append(create_agent_router(get_agent(), scheduler, persona))
    for router in routers:
        app.include_router(router, dependencies=[Depends(_KEY_SCHEME)])
    app.include_router(create_chat_page_router(persona, requires_key=bool(key)))
    app.include_router(_create_status_router(metrics))
    install_error_handlers(app)
    install_middleware(app, limits.REQUEST_BYTES)
    if upstream:
        app.add_route("/{path:path}", refuse_unguarded_route, _METHODS, include_in_schema=False)
    app.add_middleware(AccessControlMiddleware, key=key, allowed_origins=allowed_origins)
    app.add_middleware(CancelOnDisconnectMiddleware)
    if allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=allowed_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["*"],
            allow_private_network=True,
        )
    app.add_middleware(ObservabilityMiddleware, metrics=metrics)
    return app


def _create_status_router(metrics: Metrics) -> APIRouter:
    """Return the routes of the health check and `metrics`."""
    router = APIRouter()

    @router.get("/health", name="health")
    async def get_health() -> dict[str, str]:
        """Succeeds once the models are loaded. No API key is required."""
        return {"status": "ok"}

    @router.get("/metrics", include_in_schema=False)
    async def get_metrics() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return router
