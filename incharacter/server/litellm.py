"""LiteLLM's generic guardrail API.

LiteLLM posts the conversation before it calls the model, and only the reply afterwards, so the
conversation is stored in between. The API has no way to request another reply.
"""

import re
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple

from cachetools import TTLCache
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from incharacter.core import limits
from incharacter.core.dialogue import Persona
from incharacter.guard.policy import GuardResult, Outcome
from incharacter.prompts import Prompt
from incharacter.server.completions.chat import ChatDialect
from incharacter.server.completions.protocol import EXTENSION_FIELD, Json
from incharacter.server.completions.requests import read_request
from incharacter.server.errors import ERROR_RESPONSES, AsciiJSONResponse
from incharacter.server.guard_service import GuardService

GUARDRAIL_PATH = "/beta/litellm_basic_guardrail_api"
NO_CONVERSATION = "no pre_call request is stored for this LiteLLM call"
NO_ROLES = "LiteLLM sent no message roles, and no persona is given"
BLOCKED_MESSAGE = "The reply contradicted the persona, and was withheld."

_ROUTE_LABEL = "litellm"
_STORE_BYTES, _STORE_SECONDS = 200_000_000, 900
_ENTRY_OVERHEAD_BYTES = 2_000
_LOGGABLE_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_PERSONA_OPENING = re.compile(r"\s*You(?: are|['\u2019]re)\b")


class GuardrailCaller(BaseModel):
    """The LiteLLM client that made the call."""

    user_api_key_hash: str | None = None


class GuardrailRequest(BaseModel):
    """The fields of LiteLLM's request that are read."""

    input_type: Literal["request", "response"] = Field(examples=["request"])
    litellm_call_id: str | None = Field(None, examples=["call-1"])
    texts: list[str] | None = Field(None, examples=[["Any pets?"]])
    structured_messages: list[dict[str, Any]] | None = Field(
        None, examples=[[{"role": "user", "content": "Any pets?"}]]
    )
    tool_calls: list[Any] | None = Field(None, examples=[[]])
    model: str | None = Field(None, examples=["my-model"])
    request_data: GuardrailCaller = Field(default_factory=GuardrailCaller, examples=[{}])
    additional_provider_specific_params: Annotated[
        dict[str, Any] | None,
        Field(description="As the proxy's `incharacter` field.", examples=[{"name": "Mira"}]),
    ] = None


class GuardrailResponse(BaseModel):
    """What LiteLLM must do with the reply."""

    action: Literal["NONE", "GUARDRAIL_INTERVENED", "BLOCKED"]
    texts: list[str] | None = None
    blocked_reason: str | None = None


class _Conversation(NamedTuple):
    chat_body: Json
    has_roles: bool
    byte_count: int


def create_litellm_router(service: GuardService, persona: Persona | None) -> APIRouter:
    """Return the guardrail's route. `persona` replaces the system prompt's."""
    router = APIRouter(responses=ERROR_RESPONSES, default_response_class=AsciiJSONResponse)
    # An entry outlives its first reply, since LiteLLM may repeat a post_call request.
    conversations: TTLCache[tuple[str | None, str], _Conversation] = TTLCache(
        _STORE_BYTES, _STORE_SECONDS, getsizeof=lambda conversation: conversation.byte_count
    )

    @router.post(GUARDRAIL_PATH, name="LiteLLM guardrail", response_model_exclude_none=True)
    async def apply_guardrail(request: Request, body: GuardrailRequest) -> GuardrailResponse:
        """Store a call's conversation, or check its reply."""
        call_id = body.litellm_call_id or ""
        key = (body.request_data.user_api_key_hash, call_id)  # a client may choose its call id
        if body.input_type == "request":
            if call_id:
                conversations[key] = _build_conversation(body, len(await request.body()))
            return GuardrailResponse(action="NONE")
        texts = body.texts or [""]
        limits.require_at_most(len(texts), limits.CHOICES, "texts")
        conversation = conversations.get(key)
        prompt = await service.scheduler.run(_read_conversation, conversation, persona)
        # LiteLLM discards a changed text in a Gemini stream, the only call without roles or model.
        accepts_text = bool(body.model or (conversation and conversation.has_roles))
        request_id = call_id if _LOGGABLE_ID.fullmatch(call_id) else request.state.request_id
        results = []
        for text in texts:
            session = service.guard.start_session(prompt)
            result = await service.run_check(session.review, text, 0, False, bool(body.tool_calls))
            assert result is not None  # can_retry is False
            if not (accepts_text or result.verdict.flagged) and result.text != text:
                # An error would be worse for the user than the untrimmed reply.
                outcome = Outcome.FLAGGED if result.outcome == Outcome.TRIMMED else result.outcome
                result = replace(result, text=text, outcome=outcome)
            await service.report(request_id, _ROUTE_LABEL, prompt, result)
            results.append(result)
        return _build_response(results, accepts_text, bool(body.tool_calls))

    return router


def _build_conversation(body: GuardrailRequest, byte_count: int) -> _Conversation:
    """Return the conversation of the pre_call request `body`, which is validated only later.

    Calls that have no reply, such as embeddings, send this request too, and must not fail.
    """
    messages = body.structured_messages or _infer_messages(body.texts or [""])
    chat_body = {"messages": messages, EXTENSION_FIELD: body.additional_provider_specific_params}
    has_roles = bool(body.structured_messages)
    return _Conversation(chat_body, has_roles, byte_count + _ENTRY_OVERHEAD_BYTES)


def _infer_messages(texts: list[str]) -> list[Json]:
    """Return the system prompt, if the first of `texts` is evidently one, and the last message.

    The other texts are omitted, since a user's statement must never become a premise.
    """
    has_prompt = len(texts) > 1 and _PERSONA_OPENING.match(texts[0])
    system_messages = [{"role": "system", "content": texts[0]}] if has_prompt else []
    return [*system_messages, {"role": "user", "content": texts[-1]}]


def _read_conversation(conversation: _Conversation | None, persona: Persona | None) -> Prompt:
    if conversation is None:
        # Even with `persona`: without the user's message, no exempt reply could be recognised.
        return Prompt(Persona(), unchecked_reason=NO_CONVERSATION)
    prompt = read_request(ChatDialect(), conversation.chat_body, persona)
    if conversation.has_roles or prompt.persona.facts:
        return prompt
    return replace(prompt, unchecked_reason=NO_ROLES)


def _build_response(
    results: list[GuardResult], accepts_text: bool, calls_tools: bool
) -> GuardrailResponse:
    changed_texts = [result.text for result in results if result.text != result.original]
    if not changed_texts:
        return GuardrailResponse(action="NONE")
    if not accepts_text:
        return GuardrailResponse(
            action="BLOCKED", blocked_reason=changed_texts[0] or BLOCKED_MESSAGE
        )
    texts = [result.text for result in results]
    if not (calls_tools or any(texts)):  # JSON, or the rest of a prefill
        return GuardrailResponse(action="BLOCKED", blocked_reason=BLOCKED_MESSAGE)
    return GuardrailResponse(action="GUARDRAIL_INTERVENED", texts=texts)
