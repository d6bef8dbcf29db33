"""Logs with a row for each turn or exchange: tables, JSON Lines, and SillyTavern's chats."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from incharacter.conversations import sillytavern
from incharacter.conversations.chat_records import get_system_name, parse_row_persona
from incharacter.conversations.conversation import Conversation
from incharacter.conversations.fields import (
    CONVERSATION_ID_FIELDS,
    MESSAGE_FIELDS,
    REPLY_FIELDS,
    SPEAKER_FIELDS,
    SYSTEM_FIELDS,
    TURN_LIST_FIELDS,
    find_id,
    find_system_prompt,
    is_exchange,
)
from incharacter.conversations.id_columns import IdColumns, get_candidate_ids
from incharacter.conversations.speakers import SPEAKER_ROLES, BotSelector
from incharacter.conversations.turn_lists import Utterance, build_dialogue, parse_utterance
from incharacter.core import limits
from incharacter.core.errors import InputError
from incharacter.core.messages import get_content_text
from incharacter.io.lines import ErrorHandler, annotate_error_location
from incharacter.io.records import Row, get_field

_PERSONA_FIELDS = ("persona", "name", *SYSTEM_FIELDS)


class _StoredRow(NamedTuple):
    line: int
    utterances: list[Utterance]
    persona_fields: Row
    is_sillytavern: bool


def is_turn_row(row: Row) -> bool:
    """Return whether `row`, whose field names are normalised, may be one of a chat's rows."""
    message_field = next((name for name in MESSAGE_FIELDS if name in row), "")
    list_fields = (*TURN_LIST_FIELDS, "history", message_field if is_exchange(row) else "")
    if any(isinstance(row.get(name), list) for name in list_fields):
        return False
    if row.keys() & SPEAKER_FIELDS or sillytavern.is_message(row) or sillytavern.is_header(row):
        return True
    return bool(row.keys() & REPLY_FIELDS and (find_id(row) or get_candidate_ids(row)))


class TurnRowGrouper:
    """Groups the rows of `path` into conversations, on disk, since they may be interleaved."""

    def __init__(self, path: Path, on_error: ErrorHandler | None, selector: BotSelector) -> None:
        self._path, self._on_error, self._selector = path, on_error, selector
        self._database = sqlite3.connect("")  # a temporary file
        self._database.execute("CREATE TABLE rows (id TEXT, start_row INT, content TEXT)")
        self._id_columns = IdColumns(self._database)
        # The key of a conversation is its id or, if it has none, the number of its first row.
        self._id, self._start_row, self._row_count = "", 0, 0
        self._follows_turn = False

    def close(self) -> None:
        """Delete the temporary file."""
        self._database.close()

    def add_row(self, line: int, row: Row) -> None:
        """Store `row`, from `line`. A turn without an id continues the previous row's chat."""
        utterances = _parse_utterances(row)
        persona_fields = {name: row[name] for name in _PERSONA_FIELDS if row.get(name)}
        parse_row_persona(persona_fields)  # so that an error names this line
        self._row_count += 1
        is_prompt = any(utterance.is_prompt for utterance in utterances)
        starts_chat = len(utterances) > 1 or (is_prompt and self._follows_turn)
        if conversation_id := find_id(row, CONVERSATION_ID_FIELDS):
            self._id, self._start_row = conversation_id, 0
        elif not utterances or (starts_chat and not self._id):
            self._id, self._start_row = "", self._row_count
        self._follows_turn = not is_prompt
        if not utterances:
            return
        content = _StoredRow(line, utterances, persona_fields, sillytavern.is_message(row))
        self._database.execute(
            "INSERT INTO rows (rowid, id, start_row, content) VALUES (?, ?, ?, ?)",
            (self._row_count, self._id, self._start_row, json.dumps(content, default=str)),
        )
        if not self._id:
            self._id_columns.add_row(self._row_count, row, [u.speaker for u in utterances])

    def iter_conversations(self) -> Iterator[Conversation]:
        """Yield the conversations of the stored rows, in the order of their first rows."""
        self._database.execute(
            "UPDATE rows SET id = value, start_row = 0 FROM candidate_ids "
            "WHERE column_name = ? AND row_number = rows.rowid",
            [self._id_columns.select_column()],
        )
        ordered_rows = self._database.execute(
            "SELECT id, start_row, content FROM rows "
            "ORDER BY min(rowid) OVER (PARTITION BY id, start_row), rowid"
        )
        for (conversation_id, _), group in groupby(ordered_rows, itemgetter(0, 1)):
            rows = [_load_row(content) for *_, content in islice(group, limits.HISTORY_TURNS + 1)]
            with annotate_error_location(self._path, rows[0].line, self._on_error):
                if sum(len(row.utterances) for row in rows) > limits.HISTORY_TURNS:
                    raise InputError(
                        f"this conversation has over {limits.HISTORY_TURNS:,} turns. If it is "
                        "several, give each row a conversation_id."
                    )
                for run in _iter_unchanged_runs(rows, lambda fields: fields.get("persona")):
                    yield from self._build_conversations(conversation_id, rows[run])

    def _build_conversations(
        self, conversation_id: str, rows: Sequence[_StoredRow]
    ) -> Iterator[Conversation]:
        line, utterances = rows[0].line, [u for row in rows for u in row.utterances]
        if all(row.is_sillytavern for row in rows):
            for name, dialogue in sillytavern.iter_character_dialogues(utterances, self._selector):
                yield Conversation(line, conversation_id, dialogue, name)
            return
        # After the system prompt changes, the earlier turns remain as context.
        first_new_index = 0
        for run in _iter_unchanged_runs(rows, _get_effective_prompt):
            fields = max(rows[run], key=self._rank_persona_source).persona_fields
            utterances = [u for row in rows[: run.stop] for u in row.utterances]
            dialogue = build_dialogue(utterances, fields, parse_row_persona(fields), self._selector)
            yield Conversation(
                rows[run.start].line,
                conversation_id,
                dialogue,
                first_new_index=first_new_index,
                system_name=get_system_name(fields),
            )
            first_new_index = len(dialogue.turns)

    def _rank_persona_source(self, row: _StoredRow) -> tuple[bool, ...]:
        """Return a key that prefers a persona to a system prompt, and a bot's row to a user's."""
        speaker = row.utterances[-1].speaker
        return (
            "persona" in row.persona_fields,
            bool(find_system_prompt(row.persona_fields)),
            bool(self._selector.find_named_bot([speaker])),
            SPEAKER_ROLES.get(speaker.lower()) != "partner",
        )


def _parse_utterances(row: Row) -> list[Utterance]:
    if sillytavern.is_message(row):
        return [sillytavern.parse_message(row)]
    if sillytavern.is_header(row):
        return []
    if not is_exchange(row):
        return [parse_utterance(row)]
    if not row.keys() & {*MESSAGE_FIELDS, *REPLY_FIELDS}:
        raise InputError("this row has fewer cells than the header has columns")
    reply = get_content_text(get_field(row, *REPLY_FIELDS))
    has_message = "reply" not in row or row.keys() & MESSAGE_FIELDS
    message = get_content_text(get_field(row, *MESSAGE_FIELDS)) if has_message else ""
    return [Utterance("user", message), Utterance("assistant", reply)]


def _load_row(content: str) -> _StoredRow:
    row = _StoredRow(*json.loads(content))
    return row._replace(utterances=[Utterance(*values) for values in row.utterances])


def _iter_unchanged_runs(
    rows: Sequence[_StoredRow], get_value: Callable[[Row], object]
) -> Iterator[slice]:
    """Yield the runs of `rows` in which `get_value` of each speaker's fields is equal or empty."""
    start_index, values_by_speaker = 0, dict[str, object]()
    for index, row in enumerate(rows):
        if value := get_value(row.persona_fields):
            speaker = row.utterances[-1].speaker
            if values_by_speaker.setdefault(speaker, value) != value:
                yield slice(start_index, index)
                start_index, values_by_speaker = index, {speaker: value}
    yield slice(start_index, len(rows))


def _get_effective_prompt(fields: Row) -> object:
    return None if "persona" in fields else find_system_prompt(fields)
