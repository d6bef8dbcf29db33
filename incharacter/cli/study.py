"""`incharacter study`: run a human evaluation."""

import json
import shlex
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from incharacter.cli import options, reporting
from incharacter.cli.destinations import require_outputs
from incharacter.cli.output import escape_for_terminal, print_json, print_status
from incharacter.io.output import write_csv, write_json
from incharacter.io.overwrite import Output, read_first_line
from incharacter.reporting.markers import is_report_title
from incharacter.reporting.report import Estimate

if TYPE_CHECKING:
    from fastapi import FastAPI

    from incharacter.study.results import Results

app = typer.Typer(no_args_is_help=True, help="Run a human evaluation.")
StudyDirectory = Annotated[Path, Argument(metavar="DIR", help="The study's directory.")]
_REPORT_COLUMNS = ("table", "row", "column", "value", "low", "high")


def _read_results(directory: Path) -> Results:
    from incharacter.study.results import Results
    from incharacter.study.store import Store

    return Results.read(Store(directory))


def _list_study_files(directory: Path) -> list[Path]:
    from incharacter.study.store import DATABASE_FILE, SECRET_FILE

    return [directory / name for name in (DATABASE_FILE, SECRET_FILE, "study.toml")]


def _is_report_json(path: Path) -> bool:
    stored = json.loads(path.read_bytes())
    has_provenance = isinstance(stored, dict) and "provenance" in stored
    return has_provenance and is_report_title(str(stored.get("title")), "study report")


def _is_report_csv(path: Path) -> bool:
    return read_first_line(path).replace('"', "") == ",".join(_REPORT_COLUMNS)


@app.command()
def create(
    directory: StudyDirectory,
    design: Annotated[
        Path | None,
        Option(metavar="FILE", help="A TOML file.", show_default="DIR/study.toml, or the paper's"),
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a study that no rater has joined.")
    ] = False,
) -> None:
    """Create a study. By default it compares the bot with and without re-ranking."""
    from incharacter.agents.config import require_models
    from incharacter.study.design import read_design
    from incharacter.study.store import Store, list_store_outputs, require_no_study

    default_path = directory / "study.toml"
    study_design = read_design(design or (default_path if default_path.is_file() else None))
    require_no_study(directory, overwrite)
    inputs = [*study_design.personas, *study_design.transcripts]
    require_outputs(list_store_outputs(directory), overwrite, inputs)
    for config in study_design.systems.values():  # a stored design cannot be corrected
        require_models(config)
    Store.create(directory, study_design, overwrite)
    for name, count in _read_results(directory).target_counts.items():
        print_status(f"{escape_for_terminal(name)}: {count:,} ratings to collect")
    print_status(
        f"Created the study. Start it with: incharacter study serve {shlex.quote(str(directory))}"
    )


@app.command()
def serve(
    directory: StudyDirectory, port: options.Port = 8000, host: options.Host = "127.0.0.1"
) -> None:
    """Serve the study to raters. The server can be restarted at any time without data loss."""
    from incharacter.server.serving import run_server
    from incharacter.server.study import create_study_app
    from incharacter.study.store import SECRET_FILE, Store
    from incharacter.study.systems import load_systems

    store = Store(directory)

    def build_app() -> FastAPI:
        return create_study_app(store, load_systems(store.design))

    run_server(
        build_app,
        host,
        port,
        {"Raters": "/", f"Results (password in {directory / SECRET_FILE})": "/results"},
    )


@app.command()
def links(url: Annotated[str, Argument(help="The study's public https:// address.")]) -> None:
    """Print the Prolific study URL and the Mechanical Turk question for an address."""
    from incharacter.study.platforms import build_external_question, build_prolific_link

    link, question = build_prolific_link(url), build_external_question(url)
    print(f"Prolific study URL:\n{link}\n\nMTurk question:\n{question}")


@app.command()
def status(directory: StudyDirectory, as_json: options.Json = False) -> None:
    """Print the study's rating and rater counts."""
    summary = _read_results(directory).summarize_status()
    if as_json:
        return print_json(summary)
    for name, counts in summary["systems"].items():
        line = "{rated:,} of {wanted:,} rated, {in_progress:,} in progress".format(**counts)
        print(f"{escape_for_terminal(name)}: {line}")
    print("raters:", ", ".join(f"{count:,} {label}" for label, count in summary["raters"].items()))
    return None


@app.command()
def report(
    directory: StudyDirectory,
    nli: options.Nli = options.NLI,
    as_json: options.Json = False,
    html: reporting.Html = None,
    plots: reporting.Plots = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Analyse the ratings, and write report.html, report.json and report.csv in DIR."""
    results, html = _read_results(directory), html or directory / "report.html"
    json_path, csv_path = directory / "report.json", directory / "report.csv"
    outputs = [Output(json_path, _is_report_json), Output(csv_path, _is_report_csv)]
    outputs += reporting.list_report_outputs(html, plots)
    require_outputs(outputs, overwrite, _list_study_files(directory))

    from incharacter.nli.checker import Checker
    from incharacter.study.report import build_study_report

    result = build_study_report(results, Checker.load(nli))
    write_json(json_path, result.as_json())
    write_csv(
        csv_path,
        _REPORT_COLUMNS,
        (
            [table.key, " / ".join(v for v in row.values() if isinstance(v, str)), column, *numbers]
            for table in result.tables
            for row in table.rows
            for column, cell in row.items()
            if not isinstance(cell, str) or column == "reason"
            for numbers in [astuple(cell) if isinstance(cell, Estimate) else (cell, None, None)]
        ),
    )
    reporting.publish(result, as_json, html, plots)


@app.command()
def export(
    directory: StudyDirectory,
    output_directory: Annotated[
        Path | None, Option("--out", metavar="DIRECTORY", show_default="DIR/export")
    ] = None,
    worker_ids: Annotated[
        bool, Option("--worker-ids", help="Add workers' ids and completion codes, to pay them.")
    ] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write the raters, ratings and chats as CSV and JSON Lines, under pseudonyms."""
    from incharacter.study.export import export_results, list_export_outputs

    results, output_directory = _read_results(directory), output_directory or directory / "export"
    outputs = list_export_outputs(results, output_directory)
    require_outputs(outputs, overwrite, _list_study_files(directory))
    for path in export_results(results, output_directory, worker_ids):
        print_status(f"Wrote {path}")


@app.command()
def power(
    baseline: Annotated[
        float, Option(min=0.001, max=0.999, help="Share of one system's replies that contradict.")
    ] = 0.2,
    changed: Annotated[
        float, Option(min=0.001, max=0.999, help="The same share for the other system.")
    ] = 0.1,
    raters: Annotated[int, Option(min=2, max=10_000)] = 100,
    chats_per_rater: Annotated[int, Option(min=1, max=100)] = 2,
    turns: Annotated[int, Option(min=1, max=50)] = 6,
    studies: Annotated[int, Option(min=1, help="Number of studies to simulate.")] = 1000,
    seed: reporting.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Estimate the power and false positive rate of a study of this size."""
    from incharacter.study.power import build_power_report

    result = build_power_report((changed, baseline), raters, chats_per_rater, turns, studies, seed)
    reporting.publish(result, as_json)


@app.command()
def rehearse(
    raters: Annotated[int, Option(min=1, max=500, help="Concurrent simulated raters.")] = 50,
    pause: Annotated[float, Option(min=0, help="Seconds between a rater's steps.")] = 10,
    turns: Annotated[int, Option(min=1, max=50)] = 6,
    kills: Annotated[int, Option(min=0, help="Number of times to kill the server.")] = 0,
    seed: reporting.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Load-test this machine by running a temporary study with simulated raters."""
    from incharacter.server.rehearsal import run_rehearsal

    reporting.publish(run_rehearsal(raters, pause, turns, kills, seed), as_json)
