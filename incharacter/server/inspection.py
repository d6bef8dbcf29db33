"""`/api/persona`: what the guard reads from a request."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from incharacter.core.dialogue import Persona, get_last_message, get_speaker_texts
from incharacter.guard.session import get_unchecked_reason
from incharacter.server.completions.chat import ChatDialect
from incharacter.server.completions.protocol import Dialect
from incharacter.server.completions.requests import ChatBody, read_request
from incharacter.server.completions.responses import ResponsesDialect
from incharacter.server.completions.text import TextDialect
from incharacter.server.errors import ERROR_RESPONSES, AsciiJSONResponse
from incharacter.server.scheduler import FairScheduler


class OmittedText(BaseModel):
    """A part of the request that is not held to be a fact."""

    text: str
    reason: str


class PersonaResponse(BaseModel):
    """What a reply to the request is checked against."""

    name: str = Field(description="The character who replies. Empty if it is unknown.")
    facts: list[str]
    omitted: list[OmittedText]
    earlier_replies: list[str] = Field(description="That character's own earlier turns.")
    message: str = Field(description="The message that the reply answers.")
    prefill: str = Field(description="The start of the reply, from the request.")
    partner_names: list[str]
    other_names: list[str]
    unchecked_reason: str | None = Field(description="Why no reply would be checked, or null.")


def create_inspection_router(scheduler: FairScheduler, persona: Persona | None) -> APIRouter:
    """Return the route. `persona` is the operator's, as for the proxy."""
    router = APIRouter(responses=ERROR_RESPONSES, default_response_class=AsciiJSONResponse)

    @router.post("/api/persona", name="persona")
    async def describe_request(body: ChatBody) -> PersonaResponse:
        """Show what the guard reads from a request body of any of its three routes."""
        dialect: Dialect = ChatDialect()
        if "messages" not in body and body.keys() & {"input", "instructions", "prompt"}:
            dialect = (
                ResponsesDialect() if body.keys() & {"input", "instructions"} else TextDialect()
            )
        prompt = await scheduler.run(read_request, dialect, body, persona)
        return PersonaResponse(
            name=prompt.persona.name,
            facts=list(prompt.persona.facts),
            omitted=[OmittedText(**omission._asdict()) for omission in prompt.persona.omissions],
            earlier_replies=get_speaker_texts("bot", prompt.history),
            message=get_last_message(prompt.history),
            prefill=prompt.prefill,
            partner_names=list(prompt.partner_names),
            other_names=list(prompt.other_names),
            unchecked_reason=get_unchecked_reason(prompt),
        )

    return router
