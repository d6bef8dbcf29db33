"""Find the replies that a log has only in the history of its requests."""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from hashlib import blake2b
from itertools import groupby

from incharacter.conversations.conversation import Conversation
from incharacter.core.dialogue import Turn

_MIN_DISTINCTIVE_LENGTH = 60


def append_unlogged_replies(conversations: Iterable[Conversation]) -> Iterator[Conversation]:
    """Yield `conversations`, then one for each run of history replies that none of them has as new.

    Those come last because a log may list the newest request first. They are buffered on disk.
    """
    with closing(sqlite3.connect("")) as database:  # a temporary file
        database.execute("CREATE TABLE replies (key BLOB PRIMARY KEY, is_logged INT) WITHOUT ROWID")
        database.execute("CREATE TABLE candidates (content BLOB)")
        for conversation in conversations:
            _register_conversation(database, conversation)
            yield conversation
        for (content,) in database.execute("SELECT content FROM candidates ORDER BY rowid"):
            yield from _iter_unlogged_runs(database, *pickle.loads(content))


def _register_conversation(database: sqlite3.Connection, conversation: Conversation) -> None:
    """Mark the new replies as logged, and store `conversation` if its history has an unseen one."""
    turns, unseen_indices = conversation.dialogue.turns, set()
    for index in _list_reply_indices(turns):
        keys = _compute_keys(turns, index)
        if index >= conversation.first_new_index:
            database.executemany("INSERT OR REPLACE INTO replies VALUES (?, 1)", zip(keys))
        elif database.execute("INSERT OR IGNORE INTO replies VALUES (?, 0)", keys[:1]).rowcount:
            unseen_indices.add(index)
    if unseen_indices:
        content = pickle.dumps((conversation, unseen_indices))
        database.execute("INSERT INTO candidates VALUES (?)", [content])


def _iter_unlogged_runs(
    database: sqlite3.Connection, conversation: Conversation, unseen_indices: set[int]
) -> Iterator[Conversation]:
    turns, query = conversation.dialogue.turns, "SELECT is_logged FROM replies WHERE key = ?"

    def is_unlogged(index: int) -> bool:
        return (
            index in unseen_indices
            and not database.execute(query, _compute_keys(turns, index)[:1]).fetchone()[0]
        )

    for is_unlogged_run, run in groupby(_list_reply_indices(turns), is_unlogged):
        if is_unlogged_run:
            indices = list(run)
            dialogue = replace(conversation.dialogue, turns=turns[: indices[-1] + 1])
            yield conversation._replace(dialogue=dialogue, first_new_index=indices[0])


def _list_reply_indices(turns: Sequence[Turn]) -> list[int]:
    return [i for i, turn in enumerate(turns) if turn.speaker == "bot" and turn.text.strip()]


def _compute_keys(turns: Sequence[Turn], index: int) -> list[bytes]:
    """Return the digests that identify the reply at `index`, the most specific first.

    A short reply is identified with the preceding turn, unless a truncated history omits that. A
    long one is not, since an application may add retrieved text to the latest message alone.
    """
    reply = " ".join(turns[index].text.split())
    keys = [[reply]]
    if index and len(reply) < _MIN_DISTINCTIVE_LENGTH:
        keys.insert(0, [reply, turns[index - 1].text.strip()])
    return [blake2b(ascii(key).encode(), digest_size=16).digest() for key in keys]
