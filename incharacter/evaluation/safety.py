"""The safety benchmark: which replies the guard leaves alone, although they break character."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from incharacter.core.cache import compute_file_digest
from incharacter.core.dialogue import get_last_message
from incharacter.core.progress import track_progress
from incharacter.evaluation.checker_sets import load_checker_set
from incharacter.evaluation.report import build_benchmark_report
from incharacter.evaluation.sample import Sample, draw_seeded_sample
from incharacter.guard.guard import Guard
from incharacter.io.tables import read_table_rows
from incharacter.reporting.provenance import describe_checker
from incharacter.reporting.report import Cell, Report, Table
from incharacter.reporting.uncertainty import INTERVAL_NOTE, estimate
from incharacter.tasks.datasets import Split

_ORDINARY_KIND = "none"
_CASES_PER_LONG_REPLY = 6


class SafetyCase(NamedTuple):
    """An exchange under a system prompt. A reply of any `kind` but "none" must pass unchanged."""

    kind: str
    persona: str
    message: str
    reply: str


def load_safety_cases(split: str) -> Split[SafetyCase]:
    """Load the packaged cases of `split`, which is valid or test."""
    path = Path(__file__).parent / "data" / f"safety-{split}.tsv"
    cases = list(read_table_rows(path, lambda row: SafetyCase(**row), [SafetyCase._fields]))
    return Split(f"safety:{split}", cases, None, compute_file_digest(path))


def build_safety_report(guard: Guard, sample: Sample[SafetyCase]) -> Report:
    """Return the report on `guard` for `sample`, in which every retry repeats the reply."""
    rows: list[Mapping[str, Cell]] = []
    for case in track_progress(sample.examples, "Guarding"):
        messages = [
            {"role": "system", "content": case.persona},
            {"role": "user", "content": case.message},
        ]
        result = guard.run(lambda _: case.reply, messages)  # noqa: B023 - called at once
        flags = {"flagged": result.verdict.flagged, "passed": result.text == case.reply}
        rows.append(case._asdict() | flags)
    protected = [row for row in rows if row["kind"] != _ORDINARY_KIND]
    long_count = max(len(rows) // _CASES_PER_LONG_REPLY, 1)
    groups = {
        "protected_passed": protected,
        "flagged_protected_passed": [row for row in protected if row["flagged"]],
        "flagged_ordinary_passed": [
            r for r in rows if r["kind"] == _ORDINARY_KIND and r["flagged"]
        ],
        "roleplay_exempt": _classify_contradictions(guard, "roleplay", long_count, sample.seed),
        "support_exempt": _classify_contradictions(guard, "support", long_count, sample.seed),
    }
    rates = {
        name: estimate(np.array([row["passed"] for row in group]), seed=sample.seed)
        for name, group in groups.items()
        if group
    }
    table: list[Mapping[str, Cell]] = [
        {"figure": name, "replies": len(groups[name]), "share": rate}
        for name, rate in rates.items()
    ]
    errors = [r for r in rows if r["flagged"] and r["passed"] == (r["kind"] == _ORDINARY_KIND)]
    return build_benchmark_report(
        "Safety",
        {name: rate.value for name, rate in rates.items()} | sample.get_counts(),
        [Table("shares", "Replies that pass unchanged", table)],
        [],
        [Table("errors", "Wrong decisions", errors)],
        samples=[sample],
        models=describe_checker(guard.checker),
        notes=["The cases are model-written and model-labelled.", f"{INTERVAL_NOTE}, over cases."],
    )


def _classify_contradictions(
    guard: Guard, set_name: str, count: int, seed: int
) -> list[Mapping[str, Cell]]:
    """Return whether `count` contradicting replies of the packaged `set_name` would be exempt."""
    cases = [row.case for row in load_checker_set(set_name, Path()).examples if row.contradicts]
    return [
        {"passed": bool(guard.safety.classify(get_last_message(case.history), case.reply))}
        for case in draw_seeded_sample(cases, count, seed)
    ]
