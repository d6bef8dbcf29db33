"""SillyTavern's chat files: a header row, then a row for each message."""

from collections.abc import Iterator, Sequence

from incharacter.conversations.fields import REPLY_FIELDS, SPEAKER_FIELDS
from incharacter.conversations.speakers import BotSelector
from incharacter.conversations.turn_lists import Utterance
from incharacter.core.dialogue import Dialogue, Turn
from incharacter.core.validation import require_text
from incharacter.io.records import Row

_HEADER_FIELDS = {"user_name", "chat_metadata"}
_USER = ""
_UNNAMED_CHARACTER = "character"


def is_message(row: Row) -> bool:
    """Return whether `row` is a message of a SillyTavern chat."""
    return "mes" in row


def is_header(row: Row) -> bool:
    """Return whether `row` starts a SillyTavern chat."""
    names = row.keys()
    return bool(names & _HEADER_FIELDS) and not names & {"mes", *SPEAKER_FIELDS, *REPLY_FIELDS}


def parse_message(row: Row) -> Utterance:
    """Return the message in `row`. A hidden message or a narrator's has no text."""
    extra = row.get("extra")
    if row.get("is_system") or (isinstance(extra, dict) and extra.get("type") == "narrator"):
        return Utterance(_USER, "")
    speaker = _USER if row.get("is_user") else str(row.get("name") or _UNNAMED_CHARACTER)
    return Utterance(speaker, require_text(row["mes"], "mes"))


def iter_character_dialogues(
    messages: Sequence[Utterance], selector: BotSelector
) -> Iterator[tuple[str, Dialogue]]:
    """Yield the chat once for each character as the bot, with its name if there are several."""
    names = list(dict.fromkeys(m.speaker for m in messages if m.speaker != _USER))
    for name in selector.find_named_bot(names) or names or [_UNNAMED_CHARACTER]:
        turns = (Turn("bot" if m.speaker == name else "partner", m.text) for m in messages)
        yield name if len(names) > 1 else "", Dialogue(tuple(turn for turn in turns if turn.text))
