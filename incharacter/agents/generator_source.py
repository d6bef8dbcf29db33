"""A generator's replies as candidates, retried under the guard's policy."""

import re
from collections.abc import Sequence

from incharacter.agents.care import omit_care_replies
from incharacter.core.dialogue import Persona, Turn, get_last_message, get_speaker_texts
from incharacter.core.text import is_question, split_words, strip_think_block
from incharacter.generation.generator import Generator, Messages
from incharacter.generation.prompt import PromptBuilder, build_prompt
from incharacter.generation.tuned import TunedGenerator
from incharacter.guard.guard import Guard
from incharacter.guard.policy import GuardPolicy
from incharacter.inference.encoder import Encoder
from incharacter.nli.checker import Checker
from incharacter.prompts import Prompt
from incharacter.retrieval.source import Proposal

_POLICY = GuardPolicy(fallback="")  # another candidate or the safe reply stands in
_GENERATOR_BONUS = 16.0  # tuned on `exam-valid`
_SHORT_WORD_LETTERS = 4
_FIRST_PERSON = re.compile(r"\b(?:I|me|my|mine|myself|we|us|our)\b", re.I)


class GeneratorSource:
    """Propose what `generator` writes, as reviewed by `checker`.

    With `encoder`, a tuned generator gets a bounded prompt, and otherwise every fact and turn.
    """

    def __init__(
        self, generator: Generator, checker: Checker | None, encoder: Encoder | None
    ) -> None:
        self._generator = generator
        is_tuned = isinstance(generator, TunedGenerator)
        self._build_prompt = PromptBuilder(encoder).build if encoder and is_tuned else build_prompt
        self._guard = Guard(checker, _POLICY) if checker else None

    def propose(self, persona: Persona, history: Sequence[Turn]) -> list[Proposal]:
        """Return the reply that the guard accepted, if any, and the flagged ones before it."""
        messages = self._build_prompt(persona, history)
        text = next(iter(self._generate_texts(messages, 1)), "")
        flagged_texts: list[str] = []
        if self._guard and not _recalls_partner(text, persona, history):
            session = self._guard.start_session(Prompt(persona, omit_care_replies(history)))
            result, texts = session.review(text), [text]
            while result is None:
                retry_messages = session.build_retry_messages(messages)
                retries = self._generate_texts(retry_messages, session.retry_count + 1)
                unflagged = (t for t in retries if not session.check_part(t, "").flagged)
                texts.append(next(unflagged, retries[0] if retries else ""))
                result = session.review_retry(texts[-1])
            text = result.text
            flagged_texts = [t for t in texts if t != text and session.check_part(t, "").flagged]
        return [
            Proposal(reply, reply, "generator", _GENERATOR_BONUS, is_accepted=reply == text)
            for reply in (*flagged_texts, text)
            if reply
        ]

    def _generate_texts(self, messages: Messages, count: int) -> list[str]:
        texts = self._generator.generate(messages, count)
        return list(filter(None, dict.fromkeys(strip_think_block(text).strip() for text in texts)))


def _recalls_partner(reply: str, persona: Persona, history: Sequence[Turn]) -> bool:
    """Return whether `reply` only repeats an earlier statement that the partner asks about.

    The checker would take "You drive a Fiat" for a fact about the bot. Such a reply has no first
    person, a word that only the partner has used, and no long word or number of its own.
    """
    message = get_last_message(history)
    if _FIRST_PERSON.search(reply) or not (is_question(message) and _FIRST_PERSON.search(message)):
        return False
    statements = (t for t in get_speaker_texts("partner", history[:-1]) if not is_question(t))
    partner_words = set(split_words(" ".join(statements)))
    words = set(split_words(reply.replace("'", " "))) - set(split_words(message))
    recalled_words = (words & partner_words) - set(split_words(" ".join(persona.facts)))
    is_recalled = any(len(w) >= _SHORT_WORD_LETTERS or w.isdigit() for w in recalled_words)
    new_words = words - partner_words
    return is_recalled and all(len(w) <= _SHORT_WORD_LETTERS and w.isalpha() for w in new_words)
