"""The guard, as a Python call around any function that generates a reply."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from incharacter.core.validation import require_text
from incharacter.generation.generator import Messages
from incharacter.guard.policy import DEFAULT_FALLBACK, GuardPolicy, GuardResult
from incharacter.guard.session import GuardSession
from incharacter.nli.checker import Checker
from incharacter.nli.safety import SafetyClassifier
from incharacter.personas.parser import PersonaLike
from incharacter.prompts import Prompt, read_prompt
from incharacter.zoo.registry import DEFAULT_NLI

_REPLY = "the result of `generate`"


class Guard:
    """Keeps the replies of a chat model consistent, by `checker` and under `policy`."""

    def __init__(self, checker: Checker, policy: GuardPolicy | None = None) -> None:
        self.checker, self.policy = checker, policy or GuardPolicy()
        self.safety = SafetyClassifier.load()

    @classmethod
    def load(
        cls,
        nli: str | Path = DEFAULT_NLI,
        threshold: float | None = None,
        *,
        retries: int = GuardPolicy.retries,
        report_only: bool = False,
        fallback: str = DEFAULT_FALLBACK,
    ) -> Guard:
        """Load a guard. The parameters are those of `Checker.load` and of `GuardPolicy`."""
        policy = GuardPolicy(retries, report_only, fallback=fallback)
        return cls(Checker.load(nli, threshold), policy)

    def start_session(self, prompt: Prompt) -> GuardSession:
        """Return the session for one reply to `prompt`."""
        return GuardSession(self.checker, self.safety, self.policy, prompt)

    def run(
        self,
        generate: Callable[[Messages], str],
        messages: Messages,
        persona: PersonaLike = None,
        name: str | None = None,
    ) -> GuardResult:
        """Return the guarded reply to `messages`. An exception from `generate` propagates.

        Args:
            generate: Returns the reply to a list of OpenAI messages. Retries call it again.
            messages: The conversation, with its system prompt.
            persona: The persona, in place of the system prompt's.
            name: The character who replies. By default it is read from `messages`.
        """
        session = self.start_session(read_prompt(messages, persona, name))
        result = session.review(require_text(generate(messages), _REPLY))
        while result is None:
            text = generate(session.build_retry_messages(messages))
            result = session.review_retry(require_text(text, _REPLY))
        return result

    async def run_async(
        self,
        generate: Callable[[Messages], Awaitable[str]],
        messages: Messages,
        persona: PersonaLike = None,
        name: str | None = None,
    ) -> GuardResult:
        """As `run`, for an asynchronous `generate`. The checks run in a worker thread."""
        session = self.start_session(await asyncio.to_thread(read_prompt, messages, persona, name))
        text = require_text(await generate(messages), _REPLY)
        result = await asyncio.to_thread(session.review, text)
        while result is None:
            text = require_text(await generate(session.build_retry_messages(messages)), _REPLY)
            result = await asyncio.to_thread(session.review_retry, text)
        return result
