"""Measure how often the triple rules reproduce Dialogue NLI's gold label."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from incharacter.core.errors import InputError
from incharacter.io.json_rows import read_json_rows
from incharacter.tasks.builder.inputs import DnliRow, parse_dnli_row
from incharacter.tasks.builder.rules import label_triples
from incharacter.tasks.pairs import read_pairs


@dataclass(frozen=True)
class AgreementRate:
    """A row count, and the fraction of those rows whose gold label the rules reproduce."""

    count: int
    agreement: float

    @classmethod
    def from_matches(cls, matches: list[bool]) -> AgreementRate:
        """Summarize `matches`, which has one boolean per row."""
        return cls(len(matches), sum(matches) / len(matches))


@dataclass(frozen=True)
class Agreement(AgreementRate):
    """The overall rate, the rate for each dtype, and the counts of unscored rows."""

    by_dtype: dict[str, AgreementRate]
    unscored_half: int
    without_triples: int


def is_scored(row: DnliRow) -> bool:
    """Return whether `row` is in the scored half. The rules were tuned on the other half."""
    key = f"{row.first.text}\t{row.second.text}".encode(errors="replace")
    return hashlib.sha256(key).digest()[0] % 2 == 1


def measure_agreement(path: Path) -> Agreement:
    """Compare the rules' labels with the gold labels of the Dialogue NLI file `path`."""
    rows = list(read_json_rows(path, parse_dnli_row))
    matches: dict[str, list[bool]] = defaultdict(list)
    for item_number, (row, pair) in enumerate(zip(rows, read_pairs(path), strict=True), 1):
        if pair.label is None:
            raise InputError(f'{path}, item {item_number}: the field "label" is missing')
        if row and is_scored(row):
            matches[row.dtype].append(
                label_triples(row.first.triple, row.second.triple) == pair.label
            )
    if not matches:
        raise InputError(f'{path} has no rows with "triple1" and "triple2" in the scored half')
    overall = AgreementRate.from_matches(
        [is_match for group in matches.values() for is_match in group]
    )
    by_dtype = {dtype: AgreementRate.from_matches(matches[dtype]) for dtype in sorted(matches)}
    without_triples_count = rows.count(None)
    unscored_count = len(rows) - without_triples_count - overall.count
    return Agreement(
        overall.count, overall.agreement, by_dtype, unscored_count, without_triples_count
    )
