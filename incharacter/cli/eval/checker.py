"""`incharacter eval checker`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from incharacter.cli import options, reporting
from incharacter.cli.output import print_status

STOCK_MODELS = ("cross-encoder/nli-deberta-v3-base", "FacebookAI/roberta-large-mnli")


def checker(
    names: Annotated[
        list[str] | None,
        Option(
            "--nli",
            metavar="MODEL",
            show_default="ours, and two stock models",
            help="A zoo name, a Hugging Face id or a directory. Repeat to compare.",
        ),
    ] = None,
    sets: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="NAME",
            show_default="all available",
            help="cases, roleplay, support, rp-bench, convai2, decode or languages. Repeatable.",
        ),
    ] = None,
    input_path: Annotated[
        Path | None,
        Option("--input", metavar="FILE", help="Your own rows, each with `contradicts`."),
    ] = None,
    ungated_limit: Annotated[
        int,
        Option(
            min=1, help="ConvAI2 replies for a model with no gate; of long replies, 1/30 as many."
        ),
    ] = 300,
    data_directory: options.Data = None,
    limit: reporting.Limit = None,
    seed: reporting.Seed = 0,
    error_count: reporting.Worst = 5,
    as_json: options.Json = False,
    html: reporting.Html = None,
    plots: reporting.Plots = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Recall, false alarms, AUC and calibration of the checker and of stock models."""
    reporting.require_report_outputs(html, plots, overwrite)

    from incharacter.evaluation.checker import build_checker_report
    from incharacter.evaluation.checker_sets import SET_NAMES, load_case_file, load_checker_set
    from incharacter.evaluation.sample import Sample
    from incharacter.nli.checker import Checker
    from incharacter.tasks.datasets import MissingDataError, data_folder

    splits = [load_case_file(input_path, "input")] if input_path else []
    for name in dict.fromkeys(sets or (() if input_path else SET_NAMES)):
        try:
            splits.append(load_checker_set(name, data_folder(data_directory)))
        except MissingDataError as error:
            if sets:
                raise
            print_status(f"Skipping {name}: {error}")
    samples = [Sample.from_splits([split], limit, seed) for split in splits]
    checkers = {name: Checker.load(name) for name in names or (options.NLI, *STOCK_MODELS)}
    reporting.publish(
        build_checker_report(samples, checkers, ungated_limit, error_count), as_json, html, plots
    )
