"""`incharacter serve`: the web chat, the HTTP API and the guard proxy."""

import os
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from incharacter.agents.config import AgentConfig, require_models
from incharacter.cli import options
from incharacter.cli.agent_options import add_agent_options
from incharacter.cli.destinations import require_outputs
from incharacter.core.errors import InputError
from incharacter.guard.policy import DEFAULT_FALLBACK, GuardPolicy
from incharacter.io.overwrite import Output
from incharacter.personas import load_persona

if TYPE_CHECKING:
    from fastapi import FastAPI


@add_agent_options(exclude={"rerank"})
def serve(
    config: AgentConfig,
    port: options.Port = 8000,
    host: options.Host = "127.0.0.1",
    persona: options.Persona = None,
    upstream: Annotated[
        str | None,
        Option(metavar="URL", help="Guard the server at this OpenAI base URL, ending in /v1."),
    ] = None,
    retries: Annotated[int, Option(min=0, max=10, help="Maximum retries of a flagged reply.")] = 2,
    report_only: Annotated[
        bool, Option("--report-only", help="Record flagged replies, and change none.")
    ] = False,
    hold: Annotated[
        bool, Option("--hold", help="Send a streamed reply only once all of it is checked.")
    ] = False,
    fallback: Annotated[
        str, Option(metavar="TEXT", help="The last resort, where nothing of a reply can be kept.")
    ] = DEFAULT_FALLBACK,
    record: Annotated[
        Path | None,
        Option(metavar="FILE", dir_okay=False, help="Append each flagged reply to this file."),
    ] = None,
    timeout: Annotated[
        float, Option(min=0.1, max=3600, help="Seconds to wait for the upstream.")
    ] = 60,
    allowed_origins: Annotated[
        list[str] | None,
        Option("--allow-origin", metavar="ORIGIN", help="Accept a web page's calls. Repeatable."),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Serve the web chat at /, the API at /docs, and OpenAI's protocol at /v1.

    With --upstream, /v1 guards that server's replies. INCHARACTER_API_KEY sets the key that clients
    must send, and INCHARACTER_UPSTREAM_KEY the one sent to the upstream.
    """
    from incharacter.agents.agent import Agent
    from incharacter.nli.checker import Checker
    from incharacter.server.app import create_app
    from incharacter.server.completions.upstream import Upstream
    from incharacter.server.guard_service import is_record_file, prepare_record
    from incharacter.server.serving import is_loopback, run_server

    key = os.environ.get("INCHARACTER_API_KEY", "").strip() or None
    if not (key or is_loopback(host)):
        raise InputError(
            f"--host {host} is not a loopback address, so INCHARACTER_API_KEY must be set."
        )
    origins = [_normalize_origin(origin, has_key=bool(key)) for origin in allowed_origins or ()]
    operator_persona = None if persona is None else load_persona(persona)
    upstream_client = Upstream(upstream, timeout, forward_keys=key is None) if upstream else None
    policy = GuardPolicy(retries, report_only, hold, fallback)
    if record:
        require_outputs([Output(record, is_record_file)], overwrite)

    def build_app() -> FastAPI:
        assert config.nli is not None
        require_models(config)
        checker = Checker.load(config.nli, config.threshold)
        if record:
            prepare_record(record)
        load_agent = partial(Agent.from_config, config, checker=checker)
        return create_app(
            checker, load_agent, operator_persona, key, upstream_client, policy, record, origins
        )

    run_server(build_app, host, port, {"Chat": "/", "API": "/docs", "OpenAI base URL": "/v1"})


def _normalize_origin(origin: str, has_key: bool) -> str:
    """Return `origin` as browsers send it. A wildcard requires an API key, given by `has_key`."""
    if origin == "*" and not has_key:
        raise InputError(
            "--allow-origin '*' admits every site, so INCHARACTER_API_KEY must be set."
        )
    match = re.fullmatch(r"\*|([a-z][a-z0-9+.-]*://[^/?#\s*]+)/?", origin.strip().lower())
    if not match:
        raise InputError(
            f"--allow-origin needs an origin such as https://example.com, not {origin}"
        )
    return re.sub(r"^(https://.*):443$|^(http://.*):80$", r"\1\2", match[1] or "*")
