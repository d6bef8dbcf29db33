"""`incharacter bench`."""

from enum import StrEnum
from typing import Annotated

from typer import Option

from incharacter.cli import options, reporting

BASELINE = "cross-encoder/nli-deberta-v3-base"


class Suite(StrEnum):
    """The values of --suite."""

    core = "core"
    interfaces = "interfaces"
    guard = "guard"
    generator = "generator"
    long = "long"
    bank = "bank"
    soak = "soak"


def bench(
    dialogues: Annotated[int, Option(min=1, help="Dialogues whose turns are timed.")] = 3,
    pairs: Annotated[int, Option(min=1, help="NLI pairs to time and compare with fp32.")] = 1000,
    ranked_turns: Annotated[int, Option(min=1, help="Turns of 20 candidates to rank.")] = 200,
    suites: Annotated[
        list[Suite] | None,
        Option("--suite", show_default="core", help="What to time. Repeatable."),
    ] = None,
    dialogue_count: Annotated[
        int, Option("--logged", min=1, help="Dialogues for the other suites.")
    ] = 300,
    bank_size: Annotated[int, Option(min=100, help="Exchanges in the large bank.")] = 1_000_000,
    baseline_name: Annotated[
        str, Option("--baseline", metavar="MODEL", help="The baseline's NLI checkpoint.")
    ] = BASELINE,
    data_directory: options.Data = None,
    seed: reporting.Seed = 0,
    as_json: options.Json = False,
    html: reporting.Html = None,
    plots: reporting.Plots = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Time the optimized code against fp32 sentence-transformers."""
    reporting.require_report_outputs(html, plots, overwrite)

    from incharacter.evaluation.report import build_benchmark_report
    from incharacter.evaluation.speed.bench import build_speed_report
    from incharacter.evaluation.speed.suites import add_suite_results
    from incharacter.evaluation.speed.workload import Workload, WorkloadSizes
    from incharacter.tasks.datasets import data_folder

    workload = Workload.load(
        data_folder(data_directory),
        WorkloadSizes(dialogues, pairs, ranked_turns, dialogue_count),
        seed,
    )
    selected_suites = set(suites or [Suite.core])
    report = build_benchmark_report(
        "Speed", {}, data_provenance=workload.provenance, notes=[workload.note]
    )
    if Suite.core in selected_suites:
        report = build_speed_report(workload, baseline_name)
    if selected_suites - {Suite.core}:
        report = add_suite_results(report, selected_suites, workload, baseline_name, bank_size)
    reporting.publish(report, as_json, html, plots)
