"""The structure of every report, which is rendered as terminal text, JSON or HTML."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Estimate:
    """A figure, with its 95% interval where there is enough data for one."""

    value: float
    low: float | None = None
    high: float | None = None


Cell = str | int | float | Estimate | None


@dataclass(frozen=True)
class Table:
    """A titled table. Each of `rows` maps column names to cells, and `note` follows the table."""

    key: str
    """The table's key in JSON output."""
    title: str
    rows: Sequence[Mapping[str, Cell]]
    note: str = ""

    @property
    def columns(self) -> list[str]:
        """The column names, in order of first occurrence."""
        return list(dict.fromkeys(column for row in self.rows for column in row))

    def is_numeric(self, column: str) -> bool:
        """Return whether any cell of `column` is a number or an `Estimate`."""
        return any(isinstance(row.get(column), int | float | Estimate) for row in self.rows)


@dataclass(frozen=True)
class Chart:
    """A bar chart if `x` holds names, or else a line chart. Each series has one value per `x`."""

    key: str
    """The stem of the saved plot's file name."""
    title: str
    x: Sequence[str] | Sequence[float]
    series: Mapping[str, Sequence[Estimate | float]]
    x_label: str = ""
    y_label: str = ""


@dataclass(frozen=True)
class Matrix:
    """A confusion matrix. Each of `counts` is shaded by its fraction of the row total."""

    key: str
    title: str
    labels: Sequence[str]
    counts: Sequence[Sequence[int]]
    x_label: str = "predicted"
    y_label: str = "true"


Plot = Chart | Matrix


@dataclass(frozen=True)
class Report:
    """The results of a benchmark, audit or study, with their provenance."""

    title: str
    figures: Mapping[str, Any]
    """The headline figures, which JSON has at its top level."""
    tables: Sequence[Table] = ()
    plots: Sequence[Plot] = ()
    examples: Sequence[Table] = ()
    """Individual cases. Their text is long, so they are displayed as lists."""
    provenance: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    """Caveats on the figures, such as the sample size."""

    def as_json(self) -> dict[str, Any]:
        """Return the report, without its plots, as a JSON-serializable dictionary."""

        def serialize_tables(tables: Sequence[Table]) -> dict[str, Any]:
            return {
                table.key: [
                    {name: asdict(c) if isinstance(c, Estimate) else c for name, c in row.items()}
                    for row in table.rows
                ]
                for table in tables
            }

        return {
            "format": FORMAT_VERSION,
            "title": self.title,
            **self.figures,
            "notes": list(self.notes),
            "tables": serialize_tables(self.tables),
            "examples": serialize_tables(self.examples),
            "provenance": self._get_versioned_provenance(),
        }

    def format_provenance(self) -> list[tuple[str, str]]:
        """Return the provenance as flat (name, value) pairs for display."""
        return list(_flatten_record(self._get_versioned_provenance()))

    def _get_versioned_provenance(self) -> dict[str, Any]:
        return {**self.provenance, "incharacter": version("incharacter")}


def format_cell(cell: Cell) -> str:
    """Return `cell` as display text, with numbers rounded and an interval in brackets."""
    if isinstance(cell, Estimate):
        interval = (
            "" if cell.low is None else f" [{format_cell(cell.low)}, {format_cell(cell.high)}]"
        )
        return format_cell(cell.value) + interval
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, int):
        return f"{cell:,}"
    if isinstance(cell, float):
        if 0 < abs(cell) < 0.0005:
            return f"{cell:.1g}"
        return f"{cell:.3f}" if abs(cell) < 10 else f"{cell:,.1f}"
    return "–" if cell is None else cell


def _flatten_record(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in record.items():
        if not isinstance(value, Mapping):
            yield prefix + name, str(value)
        elif all(isinstance(inner, Mapping) for inner in value.values()):
            yield from _flatten_record(value, f"{prefix}{name} / ")
        else:
            yield prefix + name, ", ".join(f"{k} {v}" for k, v in value.items() if v is not None)
