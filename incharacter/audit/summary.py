"""Aggregate an audit's findings in constant memory."""

import heapq
from collections import Counter
from collections.abc import Iterator

from incharacter.audit.coverage import Coverage
from incharacter.audit.rates import Rates
from incharacter.audit.shards import Finding

_MAX_REPORTED_CONTRADICTIONS = 2_000
_MAX_COUNTED_FACTS = 50_000


class Summary:
    """Running counts, with a bounded sample of the contradictions."""

    def __init__(self) -> None:
        self.coverage, self.rates = Coverage(), Rates()
        self.fact_counts: Counter[str] = Counter()
        """The number of contradictions of each persona fact."""
        self.is_pruned = False
        """Whether rare facts were dropped from `fact_counts`, making its counts lower bounds."""
        self.source_counts: Counter[str] = Counter()
        """The number of contradictions for each value of a finding's `against`."""
        self._contradiction_heap: list[tuple[float, int, Finding]] = []

    def add_finding(self, finding: Finding) -> None:
        """Count `finding`, and store it if it is among the highest-scoring contradictions."""
        self.coverage.add_finding(finding)
        self.rates.add_finding(finding)
        if not finding["flagged"]:
            return
        self.source_counts[finding["against"]] += 1
        if finding["against"] == "persona":
            self.fact_counts[finding["evidence"]] += 1
        if len(self.fact_counts) > _MAX_COUNTED_FACTS:
            self.fact_counts = Counter(dict(self.fact_counts.most_common(_MAX_COUNTED_FACTS // 2)))
            self.is_pruned = True
        entry = finding["contradiction"], -self.coverage.turn_count, finding
        heapq.heappush(self._contradiction_heap, entry)
        if len(self._contradiction_heap) > _MAX_REPORTED_CONTRADICTIONS:
            heapq.heappop(self._contradiction_heap)

    def list_contradictions(self) -> list[Finding]:
        """Return the stored contradictions, highest-scoring first."""
        return [finding for *_, finding in sorted(self._contradiction_heap, reverse=True)]

    def iter_notes(self, baseline: Rates | None = None) -> Iterator[str]:
        """Yield the sentences that summarize the audit, and compare it with `baseline`."""
        overall = self.rates.overall
        if overall.value is None:
            yield "No turn was checked, so there is no rate."
        else:
            yield (
                f"Flagged {overall.flagged_count:,} of {overall.checked_count:,} checked turns: "
                f"{overall.value:.2%}."
            )
        yield from self.coverage.iter_notes()
        if baseline and (difference := overall.estimate_difference(baseline.overall)):
            interval = "no interval, since an audit has only one conversation"
            if difference.low is not None and difference.high is not None:
                interval = (
                    f"95% interval {100 * difference.low:+.2f} to {100 * difference.high:+.2f}"
                )
            yield (
                f"Difference from the earlier audit's {baseline.overall.value:.2%}: "
                f"{100 * difference.value:+.2f} percentage points ({interval})."
            )
