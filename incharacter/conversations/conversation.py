"""A conversation of a log, with its location."""

from typing import NamedTuple

from incharacter.core.dialogue import Dialogue


class Conversation(NamedTuple):
    """A `dialogue` that was read at line `line` of a file."""

    line: int
    id: str
    """The log's own identifier, or "" if it has none."""
    dialogue: Dialogue
    character: str = ""
    """In a group chat, the character who is the bot."""
    first_new_index: int = 0
    """The turns before this index are context: the replies among them belong to other records."""
    system_name: str = ""
    """The system that wrote the replies, as in a study's export."""
    is_counted: bool = True
    """False for a chat that a study's export marks as abandoned or excluded."""
