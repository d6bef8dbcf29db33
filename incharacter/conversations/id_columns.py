"""Find the column that identifies conversations, in a log that has no `conversation_id`."""

import sqlite3
from collections.abc import Sequence

from incharacter.conversations.fields import find_id
from incharacter.conversations.speakers import SPEAKER_ROLES
from incharacter.io.records import Row

_BOT_ID_COLUMNS = {
    f"{name}_id"
    for name in ("persona", "character", *(n for n, role in SPEAKER_ROLES.items() if role == "bot"))
}
_MAX_DISTINCT_FRACTION = 0.75
"""With more distinct values for each row, a column numbers the rows and repeats by accident."""
_MAX_INFERRED_TURNS = 500
"""A value with more turns identifies something larger than a conversation, such as a tenant."""


def get_candidate_ids(row: Row) -> dict[str, str]:
    """Return the non-empty values of `row` whose columns may identify its conversation."""
    names = (name for name in row if name == "id" or name.endswith("_id"))
    return {
        name: value
        for name in names
        if name.isprintable() and name not in _BOT_ID_COLUMNS and (value := find_id(row, [name]))
    }


class IdColumns:
    """Collects each turn's candidate ids in the table `candidate_ids` of `database`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._previous_ids: dict[str, str] = {}
        database.execute(
            "CREATE TABLE candidate_ids (column_name TEXT, value TEXT, row_number INT, speaker INT)"
        )

    def add_row(self, row_number: int, row: Row, speakers: Sequence[str]) -> None:
        """Store the ids of `row`, which has a turn for each of `speakers`.

        In a row of one turn, an empty cell repeats the previous row's value.
        """
        ids = get_candidate_ids(row)
        if len(speakers) == 1:
            ids = {n: value for n, value in self._previous_ids.items() if row.get(n) == ""} | ids
        self._previous_ids = ids
        self._database.executemany(
            "INSERT INTO candidate_ids VALUES (?, ?, ?, ?)",
            [(*item, row_number, hash(speaker)) for item in ids.items() for speaker in speakers],
        )

    def select_column(self) -> str | None:
        """Return the column whose values repeat as conversations' ids do, or else None."""
        columns = self._database.execute(
            "SELECT column_name, count(*), sum(row_count), sum(turn_count), max(turn_count), "
            "max(speaker_count) FROM ("
            "  SELECT column_name, count(DISTINCT row_number) AS row_count, "
            "  count(*) AS turn_count, count(DISTINCT speaker) AS speaker_count "
            "  FROM candidate_ids GROUP BY column_name, value"
            ") GROUP BY column_name"
        )
        ranks = {}
        for name, id_count, row_count, turn_count, max_turn_count, max_speaker_count in columns:
            repeats = id_count < row_count
            # A column whose values each have one speaker identifies the authors.
            is_plausible = name == "id" or (
                repeats and max_speaker_count > 1 and max_turn_count <= _MAX_INFERRED_TURNS
            )
            if is_plausible and id_count <= _MAX_DISTINCT_FRACTION * turn_count:
                repeats_often = id_count <= _MAX_DISTINCT_FRACTION * row_count
                ranks[name] = (repeats_often, repeats, name == "id", id_count)
        return max(ranks, key=ranks.__getitem__, default=None)
