"""Handle logs in which each record repeats the history of an earlier one."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from hashlib import blake2b
from itertools import islice

from incharacter.conversations.chat_records import ChatRecord
from incharacter.conversations.conversation import Conversation
from incharacter.conversations.fields import CONVERSATION_ID_FIELDS, find_id
from incharacter.core.dialogue import Turn

type _Turns = tuple[Turn, ...]
_MAX_COMPARED_CHATS = 64


class HistoryTracker:
    """Finds the turns of a record that no earlier record had. Its digests are kept on disk."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # a temporary file
        self._database.execute("CREATE TABLE digests (digest BLOB PRIMARY KEY) WITHOUT ROWID")

    def close(self) -> None:
        """Delete the temporary file."""
        self._database.close()

    def register_record(self, record: ChatRecord) -> int:
        """Remember `record`, and return the index of its first new turn.

        A record continues an earlier one if it starts with all of that one's replies, under the
        same id and persona. Its last reply is always new.
        """
        turns, row = record.dialogue.turns, record.row
        if record.is_request:
            return len(turns) - (bool(turns) and turns[-1].speaker == "bot")
        if not record.dialogue.named_roles:  # a corpus, in which either speaker can be the bot
            return 0
        scope = find_id(row, CONVERSATION_ID_FIELDS) if record.has_reply_field else find_id(row)
        hasher = blake2b(ascii((scope, record.dialogue.persona.facts)).encode(), digest_size=16)
        prefixes = []
        for end_index, turn in enumerate(turns, 1):
            hasher.update(ascii((turn.speaker, turn.text.strip())).encode())
            if turn.speaker == "bot":
                prefixes.append((end_index, hasher.digest()))
        if not prefixes:
            return 0
        self._database.execute("INSERT OR IGNORE INTO digests VALUES (?)", [prefixes.pop()[1]])
        query = "SELECT 1 FROM digests WHERE digest = ?"
        for end_index, digest in reversed(prefixes):
            if self._database.execute(query, [digest]).fetchone():
                return end_index
        return 0


def merge_continuations(conversations: Iterable[Conversation]) -> list[Conversation]:
    """Return `conversations` with each record appended to the chat that it continues.

    A regenerated reply starts a chat of its own, without the history that another chat has.
    """
    chats: dict[int, Conversation] = {}
    open_chats = _ChatIndex()
    known_histories: set[_Turns] = set()
    # A log may list the newest request first, so the shorter histories are merged first.
    records = sorted(enumerate(conversations), key=lambda item: len(_get_history(item[1])))
    for position, conversation in records:
        history, turns = _get_history(conversation), conversation.dialogue.turns
        if history and (match := open_chats.pop_chat(history)):
            position, earlier_turns = match
            turns = earlier_turns + turns[len(history) :]
            conversation = conversation._replace(line=chats[position].line)
        elif history in known_histories:
            turns = turns[len(history) :]
        known_histories |= {history, _trim_to_last_reply(conversation.dialogue.turns)}
        dialogue = replace(conversation.dialogue, turns=turns)
        chats[position] = conversation._replace(dialogue=dialogue, first_new_index=0)
        open_chats.add_chat(position, _trim_to_last_reply(turns))
    return [chats[position] for position in sorted(chats)]


class _ChatIndex:
    """Finds the chat that a request's history continues, by all its turns or by its last two."""

    def __init__(self) -> None:
        self._chats_by_key = defaultdict[_Turns, dict[int, _Turns]](dict)

    def add_chat(self, position: int, turns: _Turns) -> None:
        """Add the chat at `position`, whose `turns` end with a reply."""
        for key in (turns, turns[-2:]):
            self._chats_by_key[key][position] = turns

    def pop_chat(self, history: _Turns) -> tuple[int, _Turns] | None:
        """Remove and return the position and turns of a chat that ends as `history` does."""
        for key in (history, history[-2:]):
            candidates = reversed(self._chats_by_key.get(key, {}).items())
            for position, turns in islice(candidates, _MAX_COMPARED_CHATS):
                overlap = min(len(history), len(turns))  # a request may hold only recent turns
                if turns[-overlap:] == history[-overlap:]:
                    for chat_key in {turns, turns[-2:]}:
                        del self._chats_by_key[chat_key][position]
                        if not self._chats_by_key[chat_key]:
                            del self._chats_by_key[chat_key]
                    return position, turns
        return None


def _get_history(conversation: Conversation) -> _Turns:
    """Return the turns of `conversation` up to the last reply that is not new."""
    return _trim_to_last_reply(conversation.dialogue.turns[: conversation.first_new_index])


def _trim_to_last_reply(turns: Sequence[Turn]) -> _Turns:
    end_index = next((n for n in range(len(turns), 0, -1) if turns[n - 1].speaker == "bot"), 0)
    return tuple(turns[:end_index])
