"""Recognize a study's earlier export: a file whose every row is also in the study's data."""

import csv
import json
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from incharacter.io.records import Row


def is_earlier_table(
    path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]], mutable: Collection[str]
) -> bool:
    """Return whether each row of the CSV file `path` is one of `rows`, which have `columns`.

    The columns in `mutable` change as a study goes on, and are not compared.
    """
    with path.open(encoding="utf-8-sig", newline="") as stream:
        try:
            header, *stored_rows = csv.reader(stream)
        except csv.Error:
            return False
    if len(header) < 2 or header != list(columns[: len(header)]):
        return False
    indices = [index for index, name in enumerate(header) if name not in mutable]

    def build_key(row: Sequence[object]) -> tuple[str, ...]:
        # A leading apostrophe may be the escape of a formula.
        return tuple("" if row[i] is None else str(row[i]).lstrip("'") for i in indices)

    keys = set(map(build_key, rows))
    return all(len(row) == len(header) and build_key(row) in keys for row in stored_rows)


def is_earlier_chat_file(path: Path, rows: Iterable[Row]) -> bool:
    """Return whether each chat in the JSON Lines file `path` is the start of one of `rows`."""
    rows_by_id = {str(row["chat"]): json.loads(json.dumps(row)) for row in rows}

    def is_known(stored: object) -> bool:
        if not (isinstance(stored, dict) and isinstance(messages := stored.get("messages"), list)):
            return False
        row = rows_by_id.get(str(stored.get("chat")))
        return row is not None and stored == row | {
            "counted": stored.get("counted"),
            "messages": row["messages"][: len(messages)],
        }

    with path.open(encoding="utf-8") as stream:
        return all(is_known(json.loads(line)) for line in stream)
