"""The study server. Its pages are plain HTML forms, and never name a system."""

import logging
import re
import secrets
import time
from collections.abc import Mapping
from functools import cache
from typing import Annotated

import anyio
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.security import HTTPBasic, HTTPBasicCredentials
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException as AnyHTTPException

from incharacter.agents.agent import Agent
from incharacter.core import limits
from incharacter.core.dialogue import Turn
from incharacter.core.errors import InCharacterError, InputError
from incharacter.inference.runtime import get_thread_count
from incharacter.nli.checker import Checker
from incharacter.server.serving import install_middleware, render_page
from incharacter.study import platforms, quiz
from incharacter.study.raters import Mark, Progress, Raters
from incharacter.study.results import Results
from incharacter.study.store import Store

logger = logging.getLogger(__name__)

MIN_REPLY_SECONDS = 0.4  # hides re-ranking latency, which would identify the system
_TOKEN = re.compile(r"[A-Za-z0-9_-]{32}")
_COOKIE_MAX_AGE_SECONDS = 30 * 24 * 3600
type Form = Mapping[str, str]


class StudyPages:
    """Request handlers for the study in `store`. `agents` maps system names to agents."""

    def __init__(self, store: Store, agents: Mapping[str, Agent]) -> None:
        self._design, self._raters, self._agents = store.design, Raters(store), agents
        self._rate_limiter = FixedWindowRateLimiter(MemoryStorage())
        self._reply_limiter = anyio.CapacityLimiter(max(2, get_thread_count()))
        allowed = " ".join(["'self'", *platforms.get_mturk_origins(self._design)])
        # Mechanical Turk shows the study in a frame, and redirects among its hosts after a submit.
        self._csp_directives = f"frame-ancestors {allowed} https://*.mturk.com"

    def render_template(self, name: str, status: int = 200, **context: object) -> HTMLResponse:
        """Render the study template `name` with `context`, as a response with HTTP `status`."""
        context = {"design": self._design, "error": "", "form": {}} | context
        return render_page(f"study/{name}.html", status, self._csp_directives, **context)

    def enforce_rate_limit(self, key: str, requests_per_minute: int) -> None:
        """Raise HTTP 429 if `key` has exceeded `requests_per_minute`."""
        if not self._rate_limiter.hit(RateLimitItemPerMinute(requests_per_minute), key):
            message = "That was too fast. Wait a minute, then reload: nothing is lost."
            raise HTTPException(429, message, {"Retry-After": "60"})

    def enforce_address_rate_limit(self, request: Request) -> None:
        """Apply the arrival rate limit to the client address of `request`."""
        self.enforce_rate_limit(
            request.client.host if request.client else "", limits.ARRIVALS_PER_MINUTE
        )

    def handle_arrival(self, request: Request) -> Response:
        """Show the consent or study-full page, or redirect `request` from a returning rater."""
        self.enforce_address_rate_limit(request)
        if platforms.is_preview(request.query_params):
            return self.render_template("consent", token=None)
        arrival = platforms.read_arrival(request.query_params, self._design)
        if token := self._raters.find_existing_token(arrival, request.cookies.get("rater")):
            return _redirect_to_rater(token)
        if not self._raters.has_available_slot():
            return self.render_template("full")
        return self.render_template("consent", token=secrets.token_urlsafe(24))

    async def handle_consent(self, request: Request) -> Response:
        """Register the rater from the consent form in `request`, and redirect to their page."""
        self.enforce_address_rate_limit(request)
        form = await _read_form(request)
        arrival = platforms.read_arrival(request.query_params, self._design)
        if not _TOKEN.fullmatch(token := form.get("token", "")):
            raise InputError("This form is incomplete. Open the study's link again.")
        if "consent" not in form:
            return self.render_template(
                "consent", 422, token=token, error="Tick the box to take part."
            )
        token = await run_in_threadpool(self._raters.add_rater, arrival, token)
        response = _redirect_to_rater(token)
        secure = request.url.scheme == "https"
        response.set_cookie("rater", token, _COOKIE_MAX_AGE_SECONDS, secure=secure, httponly=True)
        return response

    def show_stage(self, request: Request, token: str) -> Response:
        """Respond to `request` with the current page of the rater with `token`."""
        progress = self._read_progress(request, token)
        if progress.stage == "full":
            self._raters.retry_assignment(progress.rater_id)
            progress = self._read_progress(request, token)
        return self._render_stage(progress)

    async def handle_submission(self, request: Request, token: str) -> Response:
        """Apply the form in `request` for the rater with `token`. A completed step is ignored."""
        form = await _read_form(request)
        progress = await run_in_threadpool(self._read_progress, request, token)
        try:
            if form.get("step") == _get_step_id(progress) and progress.stage == "chat":
                earliest_response_time = time.monotonic() + MIN_REPLY_SECONDS
                await anyio.to_thread.run_sync(
                    self._handle_message, progress, form, limiter=self._reply_limiter
                )
                await anyio.sleep(max(0, earliest_response_time - time.monotonic()))
            elif form.get("step") == _get_step_id(progress):
                await run_in_threadpool(self._handle_answers, progress, form)
        except InputError as error:
            return self._render_stage(progress, 422, error=str(error), form=form)
        return _redirect_to_rater(token)

    def _read_progress(self, request: Request, token: str) -> Progress:
        if (progress := self._raters.read_progress(token)) is None:
            self.enforce_address_rate_limit(request)
            raise HTTPException(404, "There is nothing here. Open the study's link again.")
        self.enforce_rate_limit(token, limits.RATER_REQUESTS_PER_MINUTE)
        return progress

    def _render_stage(self, progress: Progress, status: int = 200, **context: object) -> Response:
        context |= {
            "step": _get_step_id(progress),
            "quiz": quiz,
            "max_message_length": limits.STUDY_MESSAGE_CHARACTERS,
        }
        if task := progress.task:  # omit the system name, to keep the rater blind
            context |= {
                "number": task.number,
                "dialogue": task.dialogue,
                "attention_answer": task.attention_answer,
            }
            context |= {"reply_count": task.reply_count}
        prolific_code = (
            self._design.prolific_code if progress.arrival.platform == "prolific" else None
        )
        return_url = platforms.build_prolific_return_url(prolific_code) if prolific_code else None
        return self.render_template(
            progress.stage,
            status,
            arrival=progress.arrival,
            code=prolific_code or progress.code,
            return_url=return_url,
            **context,
        )

    def _handle_message(self, progress: Progress, form: Form) -> None:
        assert progress.task
        message, max_length = form.get("message", "").strip(), limits.STUDY_MESSAGE_CHARACTERS
        if not 0 < len(message) <= max_length:
            raise InputError(f"Write a message of 1 to {max_length} characters.")
        dialogue = progress.task.dialogue
        history = [*dialogue.turns, Turn("partner", message)]
        reply = self._agents[progress.task.system].respond(dialogue.persona, history)
        self._raters.add_exchange(progress.rater_id, progress.task, message, reply.text)

    def _handle_answers(self, progress: Progress, form: Form) -> None:
        def read_choice(name: str, *allowed: str) -> str:
            if form.get(name) not in allowed:
                raise InputError("Please answer every question.")
            return form[name]

        if progress.stage == "quiz":
            answers = [read_choice(f"q{n}", *quiz.ANSWERS) for n in range(len(quiz.QUESTIONS))]
            self._raters.save_quiz_result(progress.rater_id, quiz.is_passing(answers))
        elif progress.task:
            marks = [
                Mark(*(read_choice(f"{name}{n}", "yes", "no") == "yes" for name in Mark._fields))
                for n in range(progress.task.reply_count)
            ]
            score, attention = (int(read_choice(name, *"12345")) for name in ("persona", "reading"))
            self._raters.save_rating(progress.rater_id, progress.task, score, marks, attention)


async def _read_form(request: Request) -> Form:
    async with request.form(max_files=0) as form:
        return {name: str(value) for name, value in form.items()}


def _get_step_id(progress: Progress) -> str:
    return (
        f"{progress.stage}-{progress.task.number}-{progress.task.reply_count}"
        if progress.task
        else progress.stage
    )


def _redirect_to_rater(token: str) -> Response:
    return RedirectResponse(f"/r/{token}", 303)


def create_study_app(store: Store, agents: Mapping[str, Agent]) -> FastAPI:
    """Return the application for the study in `store`, with `agents` keyed by system name."""
    app, pages, secret = FastAPI(openapi_url=None), StudyPages(store, agents), store.secret
    install_middleware(app, limits.STUDY_REQUEST_BYTES)
    app.get("/")(pages.handle_arrival)
    app.post("/")(pages.handle_consent)
    app.get("/r/{token}")(pages.show_stage)
    app.post("/r/{token}")(pages.handle_submission)
    get_checker = cache(Checker.load)

    def authenticate_researcher(
        request: Request, credentials: Annotated[HTTPBasicCredentials, Depends(HTTPBasic())]
    ) -> None:
        pages.enforce_address_rate_limit(request)
        if not secrets.compare_digest(credentials.password.encode(), secret.encode()):
            raise HTTPException(401, "That is not the secret.", {"WWW-Authenticate": "Basic"})

    @app.get("/results", dependencies=[Depends(authenticate_researcher)])
    def get_results() -> Response:
        from incharacter.reporting.html import render_html  # these take seconds to import
        from incharacter.study.report import build_study_report

        return HTMLResponse(render_html(build_study_report(Results.read(store), get_checker())))

    @app.get("/status", dependencies=[Depends(authenticate_researcher)])
    def get_status() -> dict[str, object]:
        return Results.read(store).summarize_status()

    @app.exception_handler(AnyHTTPException)
    def handle_http_error(_: Request, error: AnyHTTPException) -> Response:
        response = pages.render_template("message", error.status_code, message=error.detail)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(InCharacterError)
    def handle_application_error(_: Request, error: InCharacterError) -> Response:
        if isinstance(error, InputError):
            return pages.render_template("message", 400, message=str(error))
        logger.error("%s", error)  # it may name a system's model, so the rater does not see it
        return pages.render_template(
            "message", 503, message="That was not saved. Please go back and retry."
        )

    return app
