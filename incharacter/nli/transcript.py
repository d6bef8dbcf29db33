"""Format turns as one text with speaker labels, for models that read a dialogue as a premise."""

import re
from collections.abc import Sequence
from statistics import mode

from tokenizers import Tokenizer

from incharacter.core.dialogue import MultipleChoiceQuestion, Turn
from incharacter.core.messages import parse_history
from incharacter.core.text import normalize_text

_SPEAKER_LABELS = {"partner": "A", "bot": "B"}
# "m : " in MuTual and "M: " in plus. A few training dialogues mark their turns "m ; f : ".
_SPEAKER_MARKER = re.compile(r"(?:^|\s)([mf](?:\s?;\s?[mf])?)\s?:\s", re.IGNORECASE)


def format_turn(turn: Turn) -> str:
    """Return the normalised text of `turn`, prefixed with its speaker label."""
    return f"{_SPEAKER_LABELS[turn.speaker]}: {normalize_text(turn.text)}"


def format_reply(text: str) -> str:
    """Return `text` formatted as a turn of the bot."""
    return format_turn(Turn("bot", text))


def format_transcript(turns: Sequence[Turn]) -> str:
    """Return the non-blank `turns` as one text."""
    return " ".join(format_turn(turn) for turn in turns if turn.text.strip())


def split_turns(text: str) -> tuple[tuple[str, str], ...]:
    """Split `text` at MuTual's speaker markers into (marker, utterance) pairs."""
    unmarked, *parts = _SPEAKER_MARKER.split(text)
    turns = [("", unmarked.strip())] if unmarked.strip() else []
    marked = zip(parts[::2], parts[1::2], strict=True)
    return (
        *turns,
        *(("".join(speaker.lower().split()), utterance.strip()) for speaker, utterance in marked),
    )


def parse_marked_question(
    turns: Sequence[tuple[str, str]], options: Sequence[str]
) -> MultipleChoiceQuestion:
    """Return a question from `turns`, a result of `split_turns`, and its `options`.

    The bot is the speaker whose marker starts the most options.
    """
    option_turns = [split_turns(option) for option in options]
    bot_marker = mode([parts[0][0] if parts else "" for parts in option_turns])
    history = [Turn("bot" if speaker == bot_marker else "partner", text) for speaker, text in turns]
    return MultipleChoiceQuestion(
        history if bot_marker else parse_history([text for _, text in turns]),
        [" ".join(text for _, text in parts) for parts in option_turns],
    )


class TranscriptTruncator:
    """Format a dialogue in at most `max_tokens` of `tokenizer`, dropping the oldest turns first."""

    def __init__(self, tokenizer: Tokenizer, max_tokens: int) -> None:
        self._tokenizer, self._max_tokens = Tokenizer.from_str(tokenizer.to_str()), max_tokens
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    def __call__(self, turns: Sequence[Turn]) -> str:
        included_turns: list[str] = []
        remaining_tokens = self._max_tokens
        for text in (format_turn(turn) for turn in reversed(turns) if turn.text.strip()):
            offsets = self._tokenizer.encode(text, add_special_tokens=False).offsets
            if len(offsets) > remaining_tokens:
                return " ".join(reversed(included_turns)) or text[offsets[-remaining_tokens][0] :]
            included_turns.append(text)
            remaining_tokens -= len(offsets)
        return " ".join(reversed(included_turns))
