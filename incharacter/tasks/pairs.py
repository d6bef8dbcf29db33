"""Sentence pairs for NLI, from JSON, JSON Lines, CSV or TSV."""

from collections.abc import Iterator
from pathlib import Path

from incharacter.core.errors import InputError
from incharacter.core.validation import require_text
from incharacter.io.json_rows import read_json_rows
from incharacter.io.records import Row
from incharacter.io.tables import is_table, read_table_rows
from incharacter.nli.labels import LABELS
from incharacter.tasks.examples import LabelledPair

CONSISTENT = "consistent"
_LABEL_ALIASES = {name: name for name in (*LABELS, CONSISTENT)} | {
    "positive": "entailment",
    "negative": "contradiction",
}
_OPTIONAL_FIELDS = (
    *("name", "message", "context", "update", "update_message"),
    *("premise_source", "premise_message", "premise_context"),
)
_COLUMNS = [
    ("premise", "hypothesis"),
    ("sentence1", "sentence2"),
    ("earlier", "later"),
    ("fact", "reply"),
]


def read_pairs(path: Path, label: str | None = None) -> Iterator[LabelledPair]:
    """Yield the sentence pairs in `path`. `label` is the default for rows without a label."""

    def parse_row(row: Row) -> LabelledPair:
        row = {name.strip().lower(): value for name, value in row.items()}
        columns = next((pair for pair in _COLUMNS if set(pair) <= row.keys()), None)
        if columns is None:
            raise InputError('the fields "premise" and "hypothesis" are needed')
        premise, hypothesis = (require_text(row[name], name) for name in columns)
        if not premise.strip() or not hypothesis.strip():
            raise InputError(f"{' and '.join(columns)} must not be empty")
        raw_label = row.get("label")
        return LabelledPair(
            premise,
            hypothesis,
            label if raw_label in (None, "") else _parse_label(raw_label),
            kind=str(row.get("kind") or row.get("dtype") or ""),
            **{name: require_text(row.get(name) or "", name) for name in _OPTIONAL_FIELDS},
        )

    return (
        read_table_rows(path, parse_row, _COLUMNS)
        if is_table(path)
        else read_json_rows(path, parse_row)
    )


def _parse_label(raw_label: object) -> str:
    if (alias := str(raw_label).strip().lower()) not in _LABEL_ALIASES:
        raise InputError(f"unknown label {raw_label!r}. Use one of: {', '.join(_LABEL_ALIASES)}")
    return _LABEL_ALIASES[alias]
