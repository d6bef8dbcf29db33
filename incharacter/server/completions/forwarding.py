"""The proxy's routes that carry no reply, and its refusal of all others."""

from urllib.parse import quote

import httpx2
from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException

from incharacter.server.completions.upstream import Upstream, select_response_headers

_FORWARDED_PATHS = (
    *("embeddings", "moderations", "rerank", "responses/input_tokens"),
    *("audio/speech", "audio/transcriptions", "audio/translations"),
    *("images/generations", "images/edits", "images/variations"),
)


async def relay_response(upstream: Upstream, response: httpx2.Response) -> Response:
    """Return `upstream`'s `response` for the client. An error that is not JSON becomes one."""
    content, headers = await upstream.read(response), select_response_headers(response)
    is_json = "json" in headers.get("content-type", "")
    is_post_result = response.is_success and response.request.method == "POST"
    if is_post_result or (is_json and not response.is_redirect):
        return Response(content, response.status_code, headers)
    headers.pop("content-type", None)
    text = content.decode(errors="replace").strip()
    message = f"The upstream answered {response.status_code}: {text}"
    raise HTTPException(response.status_code if response.is_error else 502, message, headers)


def create_forwarding_router(upstream: Upstream) -> APIRouter:
    """Return the routes that are forwarded to `upstream` unchanged."""
    router = APIRouter(prefix="/v1")

    @router.get("/models", name="models")
    async def list_models(request: Request) -> Response:
        return await relay_response(upstream, await upstream.send("models", request.headers, None))

    @router.get("/models/{name:path}", name="model")
    async def get_model(request: Request, name: str) -> Response:
        if ".." in name or not name.strip("./"):
            raise HTTPException(404, "There is no such model.")
        response = await upstream.send(f"models/{quote(name)}", request.headers, None)
        return await relay_response(upstream, response)

    def add_route(path: str) -> None:
        @router.post(f"/{path}", include_in_schema=False)
        async def forward_request(request: Request) -> Response:
            response = await upstream.send(path, request.headers, await request.body())
            return await relay_response(upstream, response)

    for path in _FORWARDED_PATHS:
        add_route(path)
    return router


async def refuse_unguarded_route(request: Request) -> Response:
    """Answer a `request` that no other route matches."""
    raise HTTPException(
        404,
        f"{request.method} {request.url.path} is not guarded, so it is not forwarded. The guarded "
        "routes are POST /v1/chat/completions, /v1/responses and /v1/completions.",
    )
