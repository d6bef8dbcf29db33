"""Select the bot among the speakers of a conversation."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from incharacter.conversations.errors import AmbiguousBotError
from incharacter.core.messages import ROLES
from incharacter.prompts.names import is_same_name

SPEAKER_ROLES = ROLES | dict.fromkeys(("gpt", "chatgpt", "ai", "model", "agent"), "bot")
SPEAKER_ROLES |= dict.fromkeys(("human", "customer"), "partner")
_MAX_LISTED_SPEAKERS = 10
_MAX_LISTED_NAME_LENGTH = 40


class BotSelection(NamedTuple):
    """The speakers whose turns are the bot's."""

    speakers: Collection[str]
    is_interchangeable: bool = False
    """Whether the partner can be taken as the bot as well."""


class BotSelector:
    """Selects the bot in each conversation of one file.

    Args:
        bot: The bot's name, as the user gave it.
        persona_name: The name of the default persona.
        both_speakers: Whether the caller uses every speaker's turns, so that any can be the bot.
    """

    def __init__(
        self, bot: str | None = None, persona_name: str = "", both_speakers: bool = False
    ) -> None:
        self._bot = (bot or "").strip()
        self._persona_name, self._both_speakers = persona_name, both_speakers
        self._is_bot_found = False
        self._unmatched_speakers: Sequence[str] = ()

    def find_named_bot(self, speakers: Sequence[str]) -> list[str]:
        """Return those of `speakers` that the `bot` argument names."""
        matches = _match_name(self._bot, speakers)
        self._is_bot_found |= bool(matches)
        return matches

    def select_bot(self, speakers: Sequence[str], persona_name: str = "") -> BotSelection:
        """Return the bot among the distinct `speakers`, whose own persona is `persona_name`.

        Raises:
            AmbiguousBotError: If no role, number or name identifies the bot, or if there is a
                speaker besides the roles of the bot and the partner.
        """
        if matches := self.find_named_bot(speakers):
            return BotSelection(matches)
        if matches := [name for name in speakers if SPEAKER_ROLES.get(name.lower()) == "bot"]:
            roles = {SPEAKER_ROLES.get(name.lower()) for name in speakers}
            if roles >= {"partner", None} and not self._both_speakers:
                # The speaker without a role may be a misspelt `system` or `assistant`.
                raise AmbiguousBotError(
                    f"a speaker has no known role: {_format_speakers(speakers)}. Correct the "
                    "role, or name the bot with --bot NAME."
                )
            return BotSelection(matches)
        if is_numbered(speakers):
            return BotSelection(["1"] if {*speakers} <= {"0", "1"} else sorted(speakers)[1:2], True)
        candidates = [name for name in speakers if name.lower() not in SPEAKER_ROLES]
        if not candidates:
            return BotSelection(())
        if self._bot:  # the bot may be absent from some conversations
            self._unmatched_speakers = self._unmatched_speakers or speakers
            return BotSelection(())
        for name in (persona_name, self._persona_name):
            if matches := _match_name(name, candidates):
                return BotSelection(matches)
        if len({name.casefold() for name in candidates}) == 1 and len(candidates) < len(speakers):
            return BotSelection(candidates)
        if self._both_speakers:
            return BotSelection(_match_name(candidates[0], candidates), True)
        raise AmbiguousBotError(
            f"can't tell which speaker is the bot: {_format_speakers(speakers)}. "
            "Name it with --bot NAME."
        )

    def require_bot_found(self) -> None:
        """Raise AmbiguousBotError if `bot` was needed, and no conversation had that speaker."""
        if self._unmatched_speakers and not self._is_bot_found:
            raise AmbiguousBotError(
                f"no speaker is called {self._bot!r}. The speakers include "
                f"{_format_speakers(self._unmatched_speakers)}. Name one with --bot NAME."
            )


def is_numbered(speakers: Sequence[str]) -> bool:
    """Return whether all `speakers` are single digits. Longer numbers are account ids."""
    return all(len(name) == 1 and name.isdecimal() for name in speakers)


def _match_name(name: str, speakers: Sequence[str]) -> list[str]:
    """Return the spellings of the one speaker who has `name`, in full or else in part."""
    if not name:
        return []
    matches = [speaker for speaker in speakers if speaker.casefold() == name.casefold()]
    matches = matches or [speaker for speaker in speakers if is_same_name(name, speaker)]
    return matches if len({speaker.casefold() for speaker in matches}) == 1 else []


def _format_speakers(speakers: Sequence[str]) -> str:
    names = [repr(name[:_MAX_LISTED_NAME_LENGTH]) for name in speakers[:_MAX_LISTED_SPEAKERS]]
    omitted_count = len(speakers) - len(names)
    return ", ".join(names) + (f" and {omitted_count:,} more" if omitted_count else "")
