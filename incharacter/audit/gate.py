"""Decide whether an audit passes `--max-rate`."""

from collections.abc import Iterator

from incharacter.audit.summary import Summary

_MAX_MISSED_FRACTION = 0.05


def iter_gate_failures(summary: Summary, max_rate: float) -> Iterator[str]:
    """Yield each reason why the audit of `summary` fails `max_rate`."""
    coverage, rate = summary.coverage, summary.rates.overall.value
    if rate is None:
        yield "no turn was checked"
    elif rate > max_rate:
        yield f"the rate of {rate:.2%} exceeds {max_rate:.2%}"
    if coverage.unreadable_file_count:
        yield f"files were not read to their end: {coverage.unreadable_file_count:,}"
    causes = "; ".join(f"{label}: {count:,}" for label, count in coverage.list_omissions() if count)
    if causes and coverage.missed_fraction > _MAX_MISSED_FRACTION:
        yield (
            f"{coverage.missed_fraction:.1%} of the input was unchecked or unread, and the limit "
            f"is {_MAX_MISSED_FRACTION:.0%}. Causes: {causes}"
        )
