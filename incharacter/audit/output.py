"""Write, recognize and read the file of an audit's findings, which has a row for each bot turn."""

import json
from collections.abc import Iterable, Iterator
from itertools import batched
from pathlib import Path

from incharacter.audit.rates import Rates
from incharacter.audit.shards import FIELDS, Finding
from incharacter.core.errors import InputError
from incharacter.io.json_rows import read_json_rows
from incharacter.io.output import write_atomically
from incharacter.io.overwrite import starts_with_json_row

_ROW_GROUP_SIZE = 20_000
_IDENTIFYING_FIELDS = ("file", "conversation", "turn", "reply", "flagged", "against", "has_persona")
_RATE_FIELD_TYPES = {"cluster": int, "turn": int, "status": str}


def write_findings(path: Path, findings: Iterable[Finding]) -> None:
    """Write `findings` to `path`, as Parquet or JSON Lines by its suffix."""
    with write_atomically(path) as temporary_path:
        if _is_parquet(path):
            import pyarrow
            from pyarrow import parquet

            schema = pyarrow.schema(list(FIELDS.items()))
            with parquet.ParquetWriter(temporary_path, schema) as writer:
                for row_group in batched(findings, _ROW_GROUP_SIZE, strict=False):
                    writer.write_table(pyarrow.Table.from_pylist(list(row_group), schema))
        else:
            with temporary_path.open("w", encoding="utf-8") as stream:
                stream.writelines(json.dumps(finding) + "\n" for finding in findings)


def is_findings_file(path: Path) -> bool:
    """Return whether `path` has the fields that `write_findings` writes."""
    if not _is_parquet(path):
        return starts_with_json_row(path, _IDENTIFYING_FIELDS)
    from pyarrow import parquet

    with path.open("rb") as stream:
        return set(_IDENTIFYING_FIELDS) <= set(parquet.read_schema(stream).names)


def read_rates(path: Path) -> Rates:
    """Return the rates of the findings in `path`, which is read as a stream."""
    rates = Rates()
    if _is_parquet(path):
        findings = _read_parquet_findings(path)
    else:
        findings = read_json_rows(path, _validate_finding)
    for finding in findings:
        rates.add_finding(finding)
    if not rates.overall.checked_count:
        raise InputError(f"{path} has no checked turn, so it has no rate to compare with")
    return rates


def _read_parquet_findings(path: Path) -> Iterator[Finding]:
    from pyarrow import parquet

    with path.open("rb") as stream:
        try:
            parquet_file = parquet.ParquetFile(stream)
            for batch in parquet_file.iter_batches(columns=list(_RATE_FIELD_TYPES)):
                yield from map(_validate_finding, batch.to_pylist())
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: {error}") from None


def _validate_finding(row: Finding) -> Finding:
    for name, expected_type in _RATE_FIELD_TYPES.items():
        if not isinstance(row.get(name), expected_type):
            raise InputError(
                f'"{name}" is missing or invalid. `earlier_path` takes the rows of an audit.'
            )
    return row


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"
