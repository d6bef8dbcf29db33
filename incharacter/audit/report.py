"""Build the report of an audit from its summary."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from incharacter.audit.coverage import Coverage
from incharacter.audit.rates import Rates
from incharacter.audit.summary import Summary
from incharacter.reporting.report import Cell, Chart, Estimate, Report, Table

_MAX_REPORTED_FACTS, _MAX_PLOTTED_FACTS, _MAX_LABEL_LENGTH = 20, 10, 70
_FACTS_TITLE, _TURNS_TITLE = "Most frequently contradicted facts", "Rate by turn number"
_EXAMPLE_FIELDS = (
    "file",
    "line",
    "id",
    "turn",
    "against",
    "evidence",
    "message",
    "reply",
    "sentence",
    "contradiction",
)
_INTERVAL_NOTE = "Brackets hold 95% intervals that treat each conversation as one cluster."


def build_report(
    summary: Summary,
    provenance: Mapping[str, Any],
    baseline: Rates | None = None,
    gate_failures: Sequence[str] = (),
) -> Report:
    """Return the report of `summary`.

    Args:
        summary: The counts of a finished audit.
        provenance: The logs' checksums and the models.
        baseline: The rates of an earlier audit to compare with.
        gate_failures: The sentences that say why `--max-rate` fails.
    """
    coverage, overall = summary.coverage, summary.rates.overall
    rate = overall.estimate_rate()
    figures: dict[str, Any] = {
        "turns": coverage.turn_count,
        "checked": coverage.checked_count,
        "flagged": overall.flagged_count,
        "rate": overall.value,
        "rate_interval": [rate.low, rate.high] if rate and rate.low is not None else None,
        "unchecked": coverage.reason_counts.total(),
        "unchecked_by_reason": dict(coverage.reason_counts.most_common()),
        "conversations": coverage.conversation_count,
        "conversations_without_bot_turn": coverage.without_bot_turn_count,
        "broken": coverage.unreadable_record_count,
        "unreadable_files": coverage.unreadable_file_count,
        "missed_fraction": coverage.missed_fraction,
        "gate_failures": list(gate_failures),
    }
    if baseline:
        difference = overall.estimate_difference(baseline.overall)
        figures["earlier_rate"] = baseline.overall.value
        figures["difference"] = asdict(difference) if difference else None
    facts = summary.fact_counts.most_common(_MAX_REPORTED_FACTS)
    pruning_note = "So many facts were contradicted that these counts are lower bounds."
    rate_table = _build_rate_table(summary.rates, baseline)
    tables = [
        rate_table,
        Table(
            "against",
            "What was contradicted",
            [{"against": name, "clashes": n} for name, n in summary.source_counts.most_common()],
        ),
        Table(
            "facts",
            _FACTS_TITLE,
            [{"fact": fact, "clashes": count} for fact, count in facts],
            pruning_note if summary.is_pruned else "",
        ),
        _build_error_table(coverage),
    ]
    rows = [{name: row[name] for name in _EXAMPLE_FIELDS} for row in summary.list_contradictions()]
    return Report(
        "Audit",
        figures,
        tables,
        [*_iter_rate_charts(rate_table), *_iter_fact_charts(facts)],
        [Table("clashes", "Contradictions", rows)],
        provenance,
        [
            *gate_failures,
            *summary.iter_notes(baseline),
            "Flags are model predictions: review a sample to verify the rate.",
        ],
    )


def group_examples_by_fact(report: Report, summary: Summary) -> Report:
    """Return `report` with a section of examples for each frequently contradicted fact."""
    fact_counts = dict(summary.fact_counts.most_common(_MAX_REPORTED_FACTS))
    other_title, turn_title = "Contradictions of other facts", "Contradictions of earlier turns"
    titles = {fact: f"Contradictions of “{fact}”" for fact in fact_counts}
    totals = {titles[fact]: count for fact, count in fact_counts.items()} | {
        other_title: summary.source_counts["persona"] - sum(fact_counts.values()),
        turn_title: summary.source_counts["earlier turn"],
    }
    groups: dict[str, list[Mapping[str, Cell]]] = {title: [] for title in totals}
    for row in report.examples[0].rows:
        is_fact = row["against"] == "persona"
        groups[titles.get(str(row["evidence"]), other_title) if is_fact else turn_title].append(row)
    examples = [
        Table(title, title, rows, _describe_truncation(len(rows), totals[title], "highest-scoring"))
        for title, rows in groups.items()
    ]
    return replace(report, examples=examples)


def _build_rate_table(rates: Rates, baseline: Rates | None) -> Table:
    baseline_rates = (
        {"all": baseline.overall, **baseline.get_rates_by_turn_range()} if baseline else {}
    )
    rows = []
    for label, rate in {"all": rates.overall, **rates.get_rates_by_turn_range()}.items():
        row: dict[str, Cell] = {
            "turns": label,
            "checked": rate.checked_count,
            "flagged": rate.flagged_count,
            "rate": rate.estimate_rate(),
        }
        if baseline_rate := baseline_rates.get(label):
            row["earlier rate"] = baseline_rate.estimate_rate()
            row["difference"] = rate.estimate_difference(baseline_rate)
        rows.append(row)
    return Table("by_turn", _TURNS_TITLE, rows, f"Both speakers' turns count. {_INTERVAL_NOTE}")


def _build_error_table(coverage: Coverage) -> Table:
    error_count = coverage.unreadable_record_count + coverage.unreadable_file_count
    return Table(
        "broken",
        "Unreadable records and files",
        [{"error": error} for error in coverage.errors],
        _describe_truncation(len(coverage.errors), error_count, "first"),
    )


def _iter_rate_charts(rate_table: Table) -> Iterator[Chart]:
    if rows := rate_table.rows[1:]:
        series: dict[str, list[Estimate | float]] = {
            name: [
                cell if isinstance(cell := row.get(name), Estimate) else float("nan")
                for row in rows
            ]
            for name in ("earlier rate", "rate")
            if name in rate_table.columns
        }
        labels = [str(row["turns"]) for row in rows]
        yield Chart("by_turn", _TURNS_TITLE, labels, series, "turn number", "flagged fraction")


def _iter_fact_charts(facts: Sequence[tuple[str, int]]) -> Iterator[Chart]:
    if facts := facts[:_MAX_PLOTTED_FACTS]:
        labels = [
            fact if len(fact) <= _MAX_LABEL_LENGTH else f"{fact[: _MAX_LABEL_LENGTH - 1]}…"
            for fact, _ in facts
        ]
        counts = [float(count) for _, count in facts]
        yield Chart("facts", _FACTS_TITLE, labels, {"": counts}, y_label="contradictions")


def _describe_truncation(count: int, total: int, selection: str) -> str:
    return f"These are the {selection} {count:,} of {total:,}." if count < total else ""
