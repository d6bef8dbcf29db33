"""The stateless HTTP API: each request carries its persona and history."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from incharacter.agents import explanation
from incharacter.agents.agent import Agent
from incharacter.agents.coherence import Coherence, CoherenceScorer
from incharacter.core import limits
from incharacter.core.dialogue import Candidate, Persona, Source, Status
from incharacter.core.messages import parse_history
from incharacter.nli.checker import Checker
from incharacter.personas.parser import PersonaLike
from incharacter.server.errors import ERROR_RESPONSES, AsciiJSONResponse
from incharacter.server.scheduler import FairScheduler

History = Annotated[
    list[str | dict[str, Any]],
    Field(
        description="Oldest first: OpenAI messages, or texts that end with the partner's.",
        examples=[["Any pets?"]],
    ),
]


class ConversationRequest(BaseModel):
    """A persona and the conversation so far."""

    model_config = ConfigDict(extra="forbid")  # a misspelt persona would pass every reply
    persona: list[str] | str | dict[str, Any] | None = Field(
        None,
        description="Facts, one text, or a character card. By default, the server's --persona.",
        examples=[["I have two dogs."]],
    )
    history: History = []


class CheckRequest(ConversationRequest):
    """A reply to check, with its conversation."""

    reply: str = Field(examples=["I have no pets."])
    name: str | None = Field(
        None,
        description="The character who replies. By default, the persona's own name.",
        examples=["Mira"],
    )


class RankRequest(ConversationRequest):
    """Candidate replies to rank, with their conversation."""

    candidates: list[str] = Field(
        max_length=limits.REQUEST_CANDIDATES, examples=[["No pets.", "Two dogs!"]]
    )


class CoherenceRequest(BaseModel):
    """A reply to score, with its history."""

    model_config = ConfigDict(extra="forbid")
    history: History
    reply: str = Field(examples=["Two dogs!"])


class CheckResponse(BaseModel):
    """The verdict on a reply."""

    status: Status
    reason: str | None = Field(description="Why the reply is unchecked. Otherwise null.")
    contradiction: float
    flagged: bool
    evidence: str | None
    sentence: str | None


class ScoredCandidate(BaseModel):
    """A candidate reply with its scores."""

    text: str
    score: float
    final_score: float | None = Field(description="After the penalty. Null if it was not checked.")
    contradiction: float | None
    evidence: str | None
    outcome: str = Field("", description='"said", "blocked", "no fit" or empty.')

    @classmethod
    def from_candidate(cls, candidate: Candidate, outcome: str = "") -> ScoredCandidate:
        """Convert `candidate`, and label it with `outcome`."""
        verdict = candidate.verdict
        return cls(
            text=candidate.text,
            score=candidate.score,
            final_score=candidate.final_score if verdict else None,
            contradiction=verdict.contradiction if verdict else None,
            evidence=verdict.evidence if verdict else None,
            outcome=outcome,
        )


class RankResponse(BaseModel):
    """The ranked candidates."""

    order: list[int] = Field(description="The candidates' indices, best first.")
    candidates: list[ScoredCandidate]


class ReplyResponse(BaseModel):
    """The bot's reply, with the candidates it was selected from."""

    reply: str
    source: Source
    fallback: bool
    reason: str
    blocked: list[ScoredCandidate]
    candidates: list[ScoredCandidate]
    without_reranking: str


def create_api_router(
    get_agent: Callable[[], Agent],
    checker: Checker,
    scheduler: FairScheduler,
    default_persona: Persona,
) -> APIRouter:
    """Return the `/api` routes, which run `checker` and the agent from `get_agent`.

    Blocking calls run in `scheduler`, except for loading a model, which holds a lock. A request
    without a persona uses `default_persona`.
    """
    router = APIRouter(
        prefix="/api", responses=ERROR_RESPONSES, default_response_class=AsciiJSONResponse
    )
    get_scorer = cache(CoherenceScorer.load)

    def get_persona(request: ConversationRequest) -> PersonaLike:
        return default_persona if request.persona is None else request.persona

    @router.post("/check", name="check")
    async def check_reply(request: CheckRequest) -> CheckResponse:
        """Check whether the reply contradicts the persona or the bot's earlier turns."""
        verdict = await scheduler.run(
            checker.check, request.reply, get_persona(request), request.history, request.name
        )
        return CheckResponse.model_validate(verdict, from_attributes=True)

    @router.post("/rank", name="rank")
    async def rank_candidates(request: RankRequest) -> RankResponse:
        """Rank the candidates in the request, best first."""
        agent = await run_in_threadpool(get_agent)
        ranked = await scheduler.run(
            agent.rank, request.candidates, get_persona(request), request.history
        )
        return RankResponse(
            order=[c.index for c in ranked],
            candidates=[ScoredCandidate.from_candidate(c) for c in ranked],
        )

    @router.post("/reply", name="reply")
    async def generate_reply(request: ConversationRequest) -> ReplyResponse:
        """Return the bot's next turn, with an explanation."""
        turns = parse_history(request.history)
        agent = await run_in_threadpool(get_agent)
        reply = await scheduler.run(agent.respond, get_persona(request), turns)
        scored = [
            ScoredCandidate.from_candidate(c, explanation.get_outcome(c, reply))
            for c in reply.candidates
        ]
        return ReplyResponse(
            reply=reply.text,
            source=reply.source,
            fallback=reply.fallback,
            reason=explanation.describe_choice(reply),
            blocked=[candidate for candidate in scored if candidate.outcome == "blocked"],
            candidates=scored,
            without_reranking=explanation.get_reply_without_reranking(reply, turns),
        )

    @router.post("/coherence", name="coherence")
    async def score_coherence(request: CoherenceRequest) -> Coherence:
        """Score how well the reply follows from the history. The first call loads the model."""
        scorer = await run_in_threadpool(get_scorer)
        return await scheduler.run(scorer.score, request.history, request.reply)

    return router
