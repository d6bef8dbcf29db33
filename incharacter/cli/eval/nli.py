"""`incharacter eval nli`."""

from typing import Annotated

from typer import Option

from incharacter.cli import options, reporting

DNLI_MODEL = "dnli-roberta"


def nli(
    names: Annotated[
        list[str] | None,
        Option(
            "--nli",
            metavar="MODEL",
            show_default=DNLI_MODEL,
            help="A zoo name, a Hugging Face id or a directory. Repeat to compare.",
        ),
    ] = None,
    split: Annotated[
        str, Option(metavar="NAME", help="dev, test, verified_test or train.")
    ] = "dev",
    data_directory: options.Data = None,
    limit: reporting.Limit = None,
    seed: reporting.Seed = 0,
    error_count: reporting.Worst = 5,
    as_json: options.Json = False,
    html: reporting.Html = None,
    plots: reporting.Plots = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Accuracy on Dialogue NLI, by label and by pair type."""
    reporting.require_report_outputs(html, plots, overwrite)

    from incharacter.evaluation.nli import build_nli_report, has_label
    from incharacter.evaluation.sample import Sample
    from incharacter.nli.model import load_nli
    from incharacter.tasks.datasets import data_folder, load_dnli

    sample = Sample.from_splits(
        [load_dnli(data_folder(data_directory), split)], limit, seed, has_label
    )
    models = {name: load_nli(name) for name in dict.fromkeys(names or [DNLI_MODEL])}
    reporting.publish(build_nli_report(sample, models, error_count), as_json, html, plots)
