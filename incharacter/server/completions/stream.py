"""Guard a streamed response. Each event is withheld until its text is approved."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator

import httpx2

from incharacter.guard.stream import StreamGate
from incharacter.server.completions.protocol import CONTENT_FILTER, EXTENSION_FIELD, Fragment, Json
from incharacter.server.completions.transaction import Transaction, require_checkable_length

_EVENTS_BETWEEN_YIELDS = 200


class _GuardedChoice:
    """One of a stream's `n` replies."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._session = transaction.service.guard.start_session(transaction.prompt)
        self._gate = StreamGate(self._session)
        self._pending: deque[tuple[Json, int]] = deque()
        """Each unsent event, with the length of the text up to its end."""
        self._sent_length = 0
        self._calls_tools = self._is_withheld = self._is_refusal = False

    async def add(self, fragment: Fragment) -> list[Json]:
        """Add `fragment`, and return the events that may be sent now."""
        is_check_due = self._gate.append(fragment.text)
        self._pending.append((fragment.data, self._gate.length))
        require_checkable_length(max(self._gate.length, len(self._pending)))
        self._calls_tools |= fragment.calls_tools
        self._is_refusal |= fragment.is_refusal
        self._is_withheld |= fragment.is_withheld
        if self._is_withheld:
            return []
        if is_check_due:
            await self._transaction.service.run_check(self._gate.check)
        events = []
        while self._pending and self._pending[0][1] <= self._gate.approved_length:
            event, self._sent_length = self._pending.popleft()
            events.append(event)
        return events

    async def finish(self) -> list[Json]:
        """Review the whole reply, and return the rest of its events."""
        text, events = self._gate.get_text(), [event for event, _ in self._pending]
        # A sentence that was sent in part must be completed.
        fixed_length = self._gate.approved_length if self._sent_length else 0
        choice = Fragment(
            {}, 0, text, CONTENT_FILTER if self._is_refusal else None, self._calls_tools
        )
        edit, _ = await self._transaction.resolve_choice(self._session, choice, fixed_length)
        if edit is None:
            return events
        edit = edit._replace(sent_length=self._sent_length)
        return self._transaction.dialect.edit_events(events, edit)


async def iter_guarded_events(
    transaction: Transaction, response: httpx2.Response
) -> AsyncIterator[list[Json]]:
    """Yield the events that each fragment of `response` releases. The last has the outcome."""
    choices: dict[int, _GuardedChoice] = {}
    trailing_events: list[Json] = []
    fragment_count = 0
    async for fragment in transaction.iter_fragments(response):
        if (fragment_count := fragment_count + 1) % _EVENTS_BETWEEN_YIELDS == 0:
            await asyncio.sleep(0)  # buffered events would otherwise occupy the event loop
        if (index := fragment.choice_index) is not None:
            if index not in choices:
                choices[index] = _GuardedChoice(transaction)
            yield await choices[index].add(fragment)
        elif fragment.data.get("usage"):
            trailing_events = [fragment.data]
        else:
            yield [fragment.data]
    events = [event for choice in choices.values() for event in await choice.finish()]
    events = [transaction.add_retry_usage(event) for event in (*events, *trailing_events)]
    outcome = transaction.describe_outcome() | {"request_id": transaction.request_id}
    yield [*events[:-1], events[-1] | {EXTENSION_FIELD: outcome}]
