"""Build a chat model's prompt from a persona and a history."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np

from incharacter.core.dialogue import Persona, Turn
from incharacter.core.messages import format_messages
from incharacter.core.text import normalize_text, split_passages, strip_think_block
from incharacter.generation.generator import Messages
from incharacter.inference.encoder import Encoder

RECENT_TURN_COUNT = 28
_INSTRUCTION = (
    "You are the person who says the following. Chat as that person, in a sentence or two."
)
_PASSAGE_CHARACTERS = 240
_LEADING_FACT_CHARACTERS, _RECENT_CHARACTERS = 1000, 1800
_WINDOW_STEP = 12  # turns. The window moves in steps, so that most prompts extend the last one.
_RECALLED_FACT_COUNT, _RECALLED_EXCHANGE_COUNT, _MIN_RECALLED_COSINE = 3, 2, 0.2
_MAX_TURN_PASSAGES = 3
_CONTEXT_WEIGHT = 0.7  # of the previous exchange, which a follow-up question refers to


def build_prompt(persona: Persona, history: Sequence[Turn]) -> Messages:
    """Return a system message with every fact of `persona`, followed by all of `history`."""
    return [format_system_message(split_facts(persona)), *format_messages(_merge_turns(history))]


def format_system_message(facts: Sequence[str]) -> dict[str, Any]:
    """Return the first message of a prompt, which lists `facts`."""
    return {"role": "system", "content": "\n".join([_INSTRUCTION, *facts])}


def format_recalled_facts(facts: Sequence[str]) -> dict[str, Any]:
    """Return the message that adds `facts` before the user's message that concerns them."""
    return {"role": "system", "content": "\n".join(facts)}


@lru_cache(maxsize=64)
def split_facts(persona: Persona) -> tuple[str, ...]:
    """Return the facts of `persona` as written, in passages, with its name if they lack it."""
    facts = [part for fact in persona.facts for part in split_passages(fact, _PASSAGE_CHARACTERS)]
    is_named = any(persona.name in fact for fact in facts[:3]) or not persona.name
    return tuple(facts if is_named else [f"Name: {persona.name}", *facts])


class PromptBuilder:
    """Builds prompts of a bounded size, with `encoder` to find what the message is about.

    A prompt has the first facts and the latest turns. The other facts and turns that are nearest
    to the message go near its end, where they invalidate little of the attention cache.
    """

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder

    def build(self, persona: Persona, history: Sequence[Turn]) -> Messages:
        """Return the prompt for `persona` and `history`, whose last turn is the partner's."""
        turns = list(map(_shorten_turn, _merge_turns(history)))
        facts = split_facts(persona)
        leading_count = count_leading_facts(facts)
        start = _find_window_start(turns)
        recalled_facts = [
            facts[leading_count + index]
            for index in self._find_nearest(facts[leading_count:], turns, _RECALLED_FACT_COUNT)
        ]
        # The last exchange stays next to the message, which may refer to it.
        split_index = max(start, len(turns) - 3)
        recalled_turns = self._recall_exchanges(turns, start)
        earlier_turns = [*turns[start:split_index], *recalled_turns, *turns[split_index:-1]]
        return [
            format_system_message(facts[:leading_count]),
            *format_messages(earlier_turns),
            *([format_recalled_facts(recalled_facts)] if recalled_facts else []),
            *format_messages(turns[-1:]),
        ]

    def _recall_exchanges(self, turns: Sequence[Turn], end: int) -> list[Turn]:
        """Return the exchanges before the index `end` that are nearest to the last of `turns`."""
        texts = [turn.text for turn in turns[:end]]
        indices = set[int]()
        for index in self._find_nearest(texts, turns, 2 * _RECALLED_EXCHANGE_COUNT):
            first_index = index - (turns[index].speaker == "bot")
            indices |= {first_index, first_index + 1}
        return [turns[index] for index in sorted(indices) if 0 <= index < end]

    def _find_nearest(self, texts: Sequence[str], turns: Sequence[Turn], count: int) -> list[int]:
        """Return the indices of up to `count` of `texts` that the last of `turns` is about."""
        if not texts:
            return []
        queries = [turns[-1].text, " ".join(turn.text for turn in turns[-3:])]
        vectors = self._encoder.encode([normalize_text(text) for text in (*queries, *texts)])
        cosines = (vectors[2:] @ vectors[:2].T * [1, _CONTEXT_WEIGHT]).max(1)
        nearest = np.argsort(-cosines, kind="stable")[:count]
        return sorted(int(index) for index in nearest if cosines[index] >= _MIN_RECALLED_COSINE)


def count_leading_facts(facts: Sequence[str]) -> int:
    """Return how many of the first `facts` fit in the system message."""
    ends = np.cumsum([len(fact) + 1 for fact in facts])
    return int(np.searchsorted(ends, _LEADING_FACT_CHARACTERS, side="right"))


def _merge_turns(history: Sequence[Turn]) -> list[Turn]:
    """Join a speaker's consecutive non-empty turns, since many templates need alternating roles."""
    groups = groupby((turn for turn in history if turn.text.strip()), attrgetter("speaker"))
    return [Turn(speaker, "\n".join(turn.text for turn in turns)) for speaker, turns in groups]


def _find_window_start(turns: Sequence[Turn]) -> int:
    """Return the index of the first of `turns` that every prompt of this turn holds."""
    sizes = np.cumsum([len(turn.text) for turn in reversed(turns[-RECENT_TURN_COUNT:])])
    excess_count = len(turns) - int(np.searchsorted(sizes, _RECENT_CHARACTERS, side="right"))
    step_start = -(-excess_count // _WINDOW_STEP) * _WINDOW_STEP
    return max(0, min(step_start, len(turns) - 3))


def _shorten_turn(turn: Turn) -> Turn:
    """Return `turn`, or for a long one its first passage and its last ones."""
    text = strip_think_block(turn.text) if turn.speaker == "bot" else turn.text
    if len(text) > _MAX_TURN_PASSAGES * _PASSAGE_CHARACTERS:
        first, *others = split_passages(text, _PASSAGE_CHARACTERS) or [""]
        text = " ".join([first, *others[1 - _MAX_TURN_PASSAGES :]])
    return Turn(turn.speaker, text.strip())
