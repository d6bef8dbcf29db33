"""Our own bot, on OpenAI's protocol."""

import secrets
import time

from fastapi import APIRouter, Response

from incharacter.agents.agent import Agent
from incharacter.core.dialogue import Persona
from incharacter.core.text import split_words
from incharacter.personas import DEFAULT_PERSONA, load_persona
from incharacter.server.completions.chat import ChatDialect
from incharacter.server.completions.protocol import DONE, EVENT_STREAM, Json, format_data
from incharacter.server.completions.requests import ChatBody, read_request
from incharacter.server.errors import AsciiJSONResponse
from incharacter.server.scheduler import FairScheduler

MODEL = "incharacter"


def create_agent_router(
    agent: Agent, scheduler: FairScheduler, persona: Persona | None
) -> APIRouter:
    """Return the routes that serve `agent`. `persona` replaces the system prompt's."""
    router, default = APIRouter(prefix="/v1"), load_persona(DEFAULT_PERSONA)
    listing = {"id": MODEL, "object": "model", "created": int(time.time()), "owned_by": MODEL}

    @router.get("/models")
    async def list_models() -> Json:
        return {"object": "list", "data": [listing]}

    @router.get(f"/models/{MODEL}")
    async def get_model() -> Json:
        return listing

    @router.post("/chat/completions")
    async def create_chat_completion(body: ChatBody) -> Response:
        """The bot's reply. The persona is in the system message, and usage counts words."""
        prompt = await scheduler.run(read_request, ChatDialect(), body, persona)
        character = prompt.persona if prompt.persona.facts else default
        text = (await scheduler.run(agent.respond, character, prompt.history)).text
        prompt_count = sum(len(split_words(turn.text)) for turn in prompt.history)
        reply_count = len(split_words(text))
        usage = {
            "prompt_tokens": prompt_count,
            "completion_tokens": reply_count,
            "total_tokens": prompt_count + reply_count,
        }
        head = {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": MODEL,
        }
        message, indices = {"role": "assistant", "content": text}, range(body.get("n") or 1)
        if not body.get("stream"):
            choices = [{"index": i, "message": message, "finish_reason": "stop"} for i in indices]
            return AsciiJSONResponse(
                head | {"object": "chat.completion", "choices": choices, "usage": usage}
            )
        parts: list[Json] = [
            {"choices": [{"index": index, "delta": delta, "finish_reason": finish}]}
            for index in indices
            for delta, finish in ((message, None), ({}, "stop"))
        ]
        options = body.get("stream_options")
        if isinstance(options, dict) and options.get("include_usage"):
            parts.append({"choices": [], "usage": usage})
        events = (format_data(head | {"object": "chat.completion.chunk"} | part) for part in parts)
        return Response("".join(events) + format_data(DONE), media_type=EVENT_STREAM)

    return router
