"""Saved chats. `incharacter index` reads them as it does any list of messages."""

import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from incharacter.conversations.chat_records import SAVED_FORMAT
from incharacter.core.dialogue import Persona, Turn
from incharacter.core.errors import InputError
from incharacter.core.messages import format_messages
from incharacter.io.output import write_json


def save_transcript(name: str, persona: Persona, history: Sequence[Turn]) -> Path:
    """Write `persona` and `history` to the new JSON file `name`, and return its path.

    An existing file is never overwritten. An empty `name` selects the first unused chat-N.json.
    """
    if not name:
        name = next(
            candidate for n in count(1) if not os.path.lexists(candidate := f"chat-{n}.json")
        )
    # Path.expanduser would raise on a name such as ~draft.
    path = Path(os.path.expanduser(name))  # noqa: PTH111
    if path.is_dir():
        raise InputError(f"{path} is a directory. Give /save a file name.")
    if path.suffix.lower() != ".json":
        path = path.with_name(f"{path.name}.json")
    if os.path.lexists(path):
        raise InputError(f"{path} already exists. Give /save another name.")
    messages = format_messages(history)
    write_json(path, {"format": SAVED_FORMAT, "persona": persona.facts, "messages": messages})
    return path
