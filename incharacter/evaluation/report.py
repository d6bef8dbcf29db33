"""Assemble a benchmark's report."""

from collections.abc import Mapping, Sequence
from typing import Any

from incharacter.agents.rerank import Reranking
from incharacter.evaluation.sample import Sample, merge_provenance
from incharacter.reporting.provenance import describe_machine
from incharacter.reporting.report import Chart, Matrix, Report, Table


def build_benchmark_report(
    title: str,
    figures: Mapping[str, Any],
    tables: Sequence[Table] = (),
    plots: Sequence[Chart | Matrix] = (),
    examples: Sequence[Table] = (),
    *,
    samples: Sequence[Sample[Any]] = (),
    data_provenance: Mapping[str, Any] | None = None,
    models: Mapping[str, Any] | None = None,
    reranking: Reranking | None = None,
    notes: Sequence[str] = (),
) -> Report:
    """Return a benchmark's report, with the provenance of its data, models and machine.

    Args:
        title: The report's heading.
        figures: The headline figures, which JSON output has at its top level.
        tables: Tables of results.
        plots: Charts and confusion matrices.
        examples: Tables of individual cases, which are displayed as lists.
        samples: The scored samples, drawn with one seed. They supply the data's provenance and
            the first notes.
        data_provenance: The `data` and `seed` entries of a benchmark that has no `samples`.
        models: A record of each model by name, as `describe_model` returns.
        reranking: The re-ranking parameters, if they affect the results.
        notes: Caveats, which follow the notes of `samples`.
    """
    provenance = merge_provenance(samples) if samples else dict(data_provenance or {})
    if models is not None:
        provenance["models"] = models
    if reranking is not None:
        provenance["reranking"] = {"lambda": reranking.weight, "k": reranking.k}
    all_notes = [*(note for sample in samples for note in sample.format_notes()), *notes]
    return Report(
        title, figures, tables, plots, examples, provenance | describe_machine(), all_notes
    )
