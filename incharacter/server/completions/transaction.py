"""One guarded request: review each of its choices, and send the retries that they need."""

import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

import httpx2
from starlette.exceptions import HTTPException

from incharacter.core import limits
from incharacter.core.text import strip_think_block
from incharacter.guard.policy import GuardResult, Outcome, add_unchecked_reason
from incharacter.guard.session import GuardSession
from incharacter.prompts import Prompt
from incharacter.server.completions.protocol import CONTENT_FILTER, Dialect, Edit, Fragment, Json
from incharacter.server.completions.upstream import Upstream, parse_object
from incharacter.server.guard_service import GuardService

logger = logging.getLogger(__name__)

_CHOICE_COUNT_FIELDS = ("n", "best_of")


class UpstreamEventError(HTTPException):
    """An error that the upstream reported in the stream `event`."""

    def __init__(self, event: Json) -> None:
        super().__init__(502, "The upstream reported an error.")
        self.event = event


@dataclass
class Transaction:
    """The request `body`, without its `incharacter` field, on its way through the proxy."""

    service: GuardService
    upstream: Upstream
    dialect: Dialect
    body: Json
    prompt: Prompt
    client_headers: Mapping[str, str]
    request_id: str
    results: list[GuardResult] = field(default_factory=list)
    _retry_usages: list[Json] = field(default_factory=list)

    def describe_outcome(self) -> dict[str, str | None]:
        """Return the strongest outcome among the choices, with its reason and any unchecked one."""
        result = max(self.results, key=lambda r: list(Outcome).index(r.outcome), default=None)
        if result is None:
            return {"outcome": Outcome.UNCHECKED, "reason": "the response has no choices"}
        outcome, reason = result.outcome, result.reason
        unchecked_reasons = (r.reason for r in self.results if r.outcome == Outcome.UNCHECKED)
        if outcome != Outcome.UNCHECKED:
            outcome, reason = add_unchecked_reason(outcome, reason, next(unchecked_reasons, None))
        return {"outcome": outcome, "reason": reason}

    def add_retry_usage(self, data: Json) -> Json:
        """Return `data`, a response or an event, with the retries in its usage: they are billed."""
        if isinstance(data.get("response"), dict):
            return data | {"response": self.add_retry_usage(data["response"])}
        for usage in self._retry_usages if data.get("usage") else ():
            data = data | {"usage": _add_counts(data["usage"], usage)}
        return data

    async def guard_response(self, response: Json) -> Json | None:
        """Return the response to send in place of `response`, or None if that is unchanged."""
        choices, is_changed = [], False
        for choice in self.dialect.split_response(response):
            session = self.service.guard.start_session(self.prompt)
            edit, retry = await self.resolve_choice(session, choice, 0)
            is_changed |= edit is not None
            if edit is None:
                choices.append(choice.data)
            elif retry and retry.text == edit.text:  # with its own reasoning, audio and ids
                choices.append(
                    retry.data | {n: choice.data[n] for n in ("index", "usage") if n in choice.data}
                )
            else:
                choices.append(self.dialect.edit_choice(choice.data, edit))
        if not is_changed:
            return None
        return self.add_retry_usage(self.dialect.join_response(response, choices))

    async def resolve_choice(
        self, session: GuardSession, choice: Fragment, sent_length: int
    ) -> tuple[Edit | None, Fragment | None]:
        """Review the whole `choice`, of whose text `sent_length` characters are approved.

        Return its edit, or None if it is unchanged, and the last retry, if there was one.
        """
        require_checkable_length(len(choice.text))
        can_retry, retry = self.dialect.can_retry(self.body), None
        run = self.service.run_check
        result = await run(
            session.review,
            choice.text,
            sent_length,
            can_retry,
            choice.calls_tools,
            choice.is_refusal,
        )
        while result is None:
            try:
                retry = await self._request_retry(session)
            except HTTPException as error:
                logger.warning("Request %s: a retry failed. %s", self.request_id, error.detail)
                result = await run(session.fall_back)
            else:
                if retry.is_refusal:
                    result = await run(session.fall_back)  # a refusal is never retried
                else:
                    result = await run(session.review_retry, retry.text)
        self.results.append(result)
        await self.service.report(self.request_id, self.dialect.path, self.prompt, result)
        if result.text == choice.text:
            return None, None
        finish_reason: str | None = "stop"
        if choice.calls_tools:
            finish_reason = None
        elif not strip_think_block(result.text).strip():
            finish_reason = CONTENT_FILTER
        elif retry and result.outcome == Outcome.RETRIED:
            finish_reason = retry.finish_reason or finish_reason
        return Edit(result.text, finish_reason), retry

    async def iter_fragments(self, response: httpx2.Response) -> AsyncIterator[Fragment]:
        """Yield the fragments of the streamed `response`, in which every choice has an end."""
        last_fragments: dict[int, Fragment] = {}
        finished_indices: set[int] = set()
        is_done, split_event = False, self.dialect.create_event_splitter()
        async for event in self.upstream.iter_events(response):
            if event is None:
                is_done = True
                break
            if event.get("error") or event.get("type") == "error":
                raise UpstreamEventError(event)
            for fragment in split_event(event):
                if fragment.choice_index is not None:
                    last_fragments[fragment.choice_index] = fragment
                    if fragment.finish_reason:
                        finished_indices.add(fragment.choice_index)
                yield fragment
        if not last_fragments:
            raise HTTPException(502, "The upstream's stream ended before its reply began.")
        for index in last_fragments.keys() - finished_indices:
            if not (
                is_done and (events := self.dialect.build_final_events(last_fragments[index].data))
            ):
                raise HTTPException(502, "The upstream's stream ended before its reply did.")
            for event in events:
                for fragment in split_event(event):
                    yield fragment

    async def _request_retry(self, session: GuardSession) -> Fragment:
        body = {name: v for name, v in self.body.items() if name not in _CHOICE_COUNT_FIELDS}
        body |= self.dialect.build_retry(self.body, session)
        if type(body.get("seed")) is int:
            body["seed"] += session.retry_count
        if body.get("tools"):  # the flagged reply called none
            body["tool_choice"] = "none"
        response = await self.upstream.send(self.dialect.path, self.client_headers, body)
        async with aclosing(response):
            if not response.is_success:
                raise HTTPException(502, f"The upstream answered {response.status_code}.")
            if body.get("stream"):
                return await self._read_streamed_retry(response)
            data = parse_object(await self.upstream.read(response))
        self._retry_usages.append(data.get("usage") or {})
        if not (choices := self.dialect.split_response(data)):
            raise HTTPException(502, "The upstream's answer has no choices.")
        require_checkable_length(len(choices[0].text))
        return choices[0]

    async def _read_streamed_retry(self, response: httpx2.Response) -> Fragment:
        text, refusal, finish_reason, usage = "", "", None, None
        async for fragment in self.iter_fragments(response):
            text += fragment.text
            refusal = refusal or fragment.refusal
            finish_reason = fragment.finish_reason or finish_reason
            holder = fragment.data.get("response", fragment.data)
            usage = (isinstance(holder, dict) and holder.get("usage")) or usage
            require_checkable_length(len(text))
        self._retry_usages.append(usage or {})
        return Fragment({}, 0, text, finish_reason, refusal=refusal)


def require_checkable_length(length: int) -> None:
    """Raise HTTPException if `length`, a count of a reply's characters or events, is too large."""
    if length > limits.TEXT_CHARACTERS:
        raise HTTPException(502, "The upstream's reply is too long to check.")


def _add_counts(first: Any, second: Any) -> Any:
    if isinstance(first, dict) and isinstance(second, dict):
        return {name: _add_counts(value, second.get(name)) for name, value in first.items()}
    return first + second if {type(first), type(second)} <= {int, float} else first
