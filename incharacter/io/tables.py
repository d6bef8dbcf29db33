"""Read CSV and TSV files, with any common separator and with rows above the header."""

import csv
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from incharacter.core.errors import InputError
from incharacter.io.lines import ErrorHandler, NumberedLines, annotate_error_location, read_lines
from incharacter.io.records import Row, normalize_field_name

_HEADER_SEARCH_LINES = 20
_MAX_EXAMPLE_HEADERS = 3


class _Header(NamedTuple):
    line_number: int
    separator: str
    columns: list[str]


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv")


def read_table_rows[T](
    path: Path, parse: Callable[[Row], T], headers: Sequence[Sequence[str]]
) -> Iterator[T]:
    """Apply `parse` to each row of `path`, whose header has the columns of one of `headers`."""
    for line_number, row in parse_numbered_rows(path, read_lines(path), headers):
        with annotate_error_location(path, line_number):
            yield parse(row)


def has_header(lines: Sequence[str], headers: Sequence[Sequence[str]]) -> bool:
    """Return whether one of the first `lines` has the columns of one of `headers`."""
    return _find_header(lines[:_HEADER_SEARCH_LINES], headers) is not None


def parse_numbered_rows(
    path: Path,
    numbered_lines: NumberedLines,
    headers: Sequence[Sequence[str]],
    on_error: ErrorHandler | None = None,
) -> Iterator[tuple[int, Row]]:
    """Yield each row in `numbered_lines`, which are from `path`, with its line number.

    The header must have the columns of one of `headers`. Column names are normalised. `on_error`
    receives the invalid rows.
    """
    lines = _pad_lines(numbered_lines)
    first_lines = list(islice(lines, _HEADER_SEARCH_LINES))
    header = _find_header(first_lines, headers)
    if header is None:
        expected = " or ".join(f'"{",".join(names)}"' for names in headers[:_MAX_EXAMPLE_HEADERS])
        raise InputError(
            f"{path}: found no header row. Start the file with one, such as {expected}."
        )
    for name in {name for names in headers for name in names}:
        if header.columns.count(name) > 1:
            with annotate_error_location(path, header.line_number):
                raise InputError(f'two columns are called "{name}". Rename one.')
    body = chain(first_lines[header.line_number :], lines)
    for line_number, cells in _parse_records(path, body, header, on_error):
        if not any(cells) or list(map(normalize_field_name, cells)) == header.columns:
            continue
        with annotate_error_location(path, line_number, on_error):
            if any(cells[len(header.columns) :]):
                raise InputError(
                    f"more cells than columns. Quote cells that hold {header.separator!r}."
                )
            yield line_number, dict(zip(header.columns, cells, strict=False))


def _parse_records(
    path: Path, lines: Iterator[str], header: _Header, on_error: ErrorHandler | None
) -> Iterator[tuple[int, list[str]]]:
    """An unclosed quote consumes the following lines, so after an error they are parsed again."""
    line_number, retry_lines, record_lines = header.line_number + 1, deque[str](), list[str]()

    def feed_lines() -> Iterator[str]:
        while line := retry_lines.popleft() if retry_lines else next(lines, ""):
            record_lines.append(line)
            yield line

    while True:
        try:
            for cells in csv.reader(
                feed_lines(), delimiter=header.separator, skipinitialspace=True, strict=True
            ):
                yield line_number, [cell.strip() for cell in cells]
                line_number += len(record_lines)
                record_lines.clear()
            return
        except csv.Error as error:
            # Many programs write TSV without quoting, so there a quote may be part of the text.
            cells = record_lines[0].split("\t")
            if header.separator == "\t" and len(cells) == len(header.columns):
                yield line_number, [cell.strip() for cell in cells]
            else:
                with annotate_error_location(path, line_number, on_error):
                    raise InputError(f"{error}. Check this row's quotes.") from None
        retry_lines.extendleft(reversed(record_lines[1:]))
        record_lines.clear()
        line_number += 1


def _pad_lines(lines: NumberedLines) -> Iterator[str]:
    """Yield a blank line for each undecodable one, so that later lines keep their numbers."""
    previous_number = 0
    for line_number, line in lines:
        yield from ["\n"] * (line_number - previous_number - 1) + [line + "\n"]
        previous_number = line_number


def _find_header(lines: Sequence[str], headers: Sequence[Sequence[str]]) -> _Header | None:
    for line_number, line in enumerate(lines, 1):
        for separator in ",\t;|":
            prefix = [line[: csv.field_size_limit()]]
            cells = next(csv.reader(prefix, delimiter=separator, skipinitialspace=True), [])
            columns = list(map(normalize_field_name, cells))
            if any(set(header) <= set(columns) for header in headers):
                return _Header(line_number, separator, columns)
    return None
