"""Read and write a bank of (message, reply) exchanges: the packaged one, or one in a directory."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from incharacter.core.errors import InputError
from incharacter.core.validation import require_text
from incharacter.io.json_rows import parse_json, read_json_rows
from incharacter.io.lines import read_lines
from incharacter.io.output import write_atomically, write_json
from incharacter.io.overwrite import Output, starts_with_json_row
from incharacter.io.records import Row, get_field, require_format
from incharacter.io.tables import read_table_rows

FORMAT = 1
BANK_FILES = _METADATA_FILE, _EXCHANGES_FILE = "bank.json", "exchanges.jsonl"
_DEFAULT_BANK_DIRECTORY = Path(__file__).parent / "everyday"


class Exchange(NamedTuple):
    """A message and a reply to it."""

    message: str
    reply: str


def load_default_exchanges() -> list[Exchange]:
    """Return the exchanges of the packaged bank."""
    files = sorted(_DEFAULT_BANK_DIRECTORY.glob("*.tsv"))
    return [
        row for path in files for row in read_table_rows(path, _parse_exchange, [Exchange._fields])
    ]


def load_exchanges(directory: Path) -> list[Exchange]:
    """Return the exchanges of the bank in `directory`. Raise InputError if it has none."""
    metadata_path = directory / _METADATA_FILE
    if not metadata_path.is_file():
        raise InputError(
            f"{directory} is not a bank. Make one with: incharacter index FILE --out DIRECTORY"
        )
    metadata = parse_json("\n".join(line for _, line in read_lines(metadata_path)), metadata_path)
    require_format(
        metadata.get("format") if isinstance(metadata, dict) else None, FORMAT, metadata_path
    )
    exchanges = list(read_json_rows(directory / _EXCHANGES_FILE, _parse_exchange))
    if not exchanges:
        raise InputError(
            f"{directory / _EXCHANGES_FILE} is empty. Build the bank again with incharacter index."
        )
    return exchanges


def matches_stored_exchanges(directory: Path, exchanges: Iterable[Exchange]) -> bool:
    """Return whether the bank in `directory` holds exactly `exchanges`."""
    path = directory / _EXCHANGES_FILE
    return path.is_file() and path.read_text("utf-8", "replace") == "".join(
        _format_json_lines(exchanges)
    )


def list_bank_outputs(directory: Path) -> list[Output]:
    """Return the outputs of `save_exchanges` in `directory`."""
    return [
        Output(directory, is_directory=True),
        Output(
            directory / _METADATA_FILE,
            lambda path: json.loads(path.read_bytes()) == {"format": FORMAT},
        ),
        Output(
            directory / _EXCHANGES_FILE, lambda path: starts_with_json_row(path, Exchange._fields)
        ),
    ]


def save_exchanges(exchanges: Iterable[Exchange], directory: Path) -> None:
    """Write `exchanges` to `directory` as a bank."""
    with (
        write_atomically(directory / _EXCHANGES_FILE) as temporary_path,
        temporary_path.open("w", encoding="utf-8") as stream,
    ):
        stream.writelines(_format_json_lines(exchanges))
    write_json(directory / _METADATA_FILE, {"format": FORMAT})


def _format_json_lines(exchanges: Iterable[Exchange]) -> Iterator[str]:
    return (json.dumps(exchange._asdict()) + "\n" for exchange in exchanges)


def _parse_exchange(row: Row) -> Exchange:
    return Exchange(*(require_text(get_field(row, name), name) for name in Exchange._fields))
