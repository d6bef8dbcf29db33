"""Show a report in the terminal or as JSON, and save its page and plots."""

import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from incharacter.cli.destinations import get_command_name, is_overwrite_requested, require_outputs
from incharacter.cli.output import escape_for_terminal, print_json, print_status
from incharacter.io.overwrite import Output
from incharacter.reporting.markers import is_plot_name, is_report_page, is_saved_plot
from incharacter.reporting.report import Cell, Estimate, Report, Table, format_cell

_UNLIMITED_WIDTH = 1000


Html = Annotated[
    Path | None,
    Option(
        "--html",
        metavar="FILE",
        dir_okay=False,
        help="Also write the report as one page, with plots.",
    ),
]
Plots = Annotated[
    Path | None,
    Option(
        "--plots",
        metavar="DIRECTORY",
        file_okay=False,
        help="Also save each plot as PDF, SVG and PNG.",
    ),
]
Limit = Annotated[
    int | None, Option("--limit", metavar="N", min=1, help="Score a seeded sample of N examples.")
]
Seed = Annotated[int, Option("--seed", min=0, help="Seed for sampling and for the statistics.")]
Worst = Annotated[int, Option("--worst", metavar="N", min=0, help="Number of errors to list.")]


def require_report_outputs(html: Path | None, plots: Path | None, overwrite: bool) -> None:
    """Raise InputError unless the running command may write the page `html` and its `plots`."""
    if html or plots:
        require_outputs(list_report_outputs(html, plots), overwrite)


def list_report_outputs(html: Path | None, plots: Path | None = None) -> list[Output]:
    """Return the outputs of the running command for the page `html` and the directory `plots`."""
    command = get_command_name()
    outputs = [Output(html, partial(is_report_page, command=command))] if html else []
    if plots:
        names = {path.name for path in plots.glob("*")} | ({html.name} if html else set())
        outputs.append(Output(plots, is_directory=True))
        outputs += _list_plot_outputs(
            plots / name for name in sorted(names) if is_plot_name(name, command)
        )
    return outputs


def _list_plot_outputs(paths: Iterable[Path]) -> list[Output]:
    return [Output(path, partial(is_saved_plot, command=get_command_name())) for path in paths]


def publish(
    report: Report,
    as_json: bool = False,
    html: Path | None = None,
    plots: Path | None = None,
    tables: bool = True,
) -> None:
    """Print `report`, and save its page to `html` and its plots in the directory `plots`.

    It is printed as JSON if `as_json` is set, or else as text unless `tables` is False. A failed
    file write does not prevent the printing, and a closed pipe does not prevent the files.
    """
    try:
        if as_json:
            print_json(report.as_json())
        elif tables:
            print_report(report)
    finally:
        _save_files(report, html, plots)


def _save_files(report: Report, html: Path | None, plots: Path | None) -> None:
    if html:
        from incharacter.reporting.html import save_html

        save_html(report, html, get_command_name())
        print_status(f"Wrote {html}")
    if plots:
        from incharacter.reporting.plots import list_plot_paths, save_plots

        # The exact file names are known only now.
        paths = {path for plot in report.plots for path in list_plot_paths(plot, plots)}
        require_outputs(_list_plot_outputs(sorted(paths)), is_overwrite_requested())
        save_plots(report.plots, plots, get_command_name())
        print_status(f"Saved the plots in {plots}")


def print_report(report: Report) -> None:
    """Print the notes, tables, examples and provenance of `report` as text."""
    print(escape_for_terminal(report.title), *map(escape_for_terminal, report.notes), sep="\n")
    for table in report.tables:
        if table.rows:
            _print_table(table)
    for table in report.examples:
        if table.rows:
            print(
                f"\n{escape_for_terminal(table.title)}\n{escape_for_terminal(table.note)}".rstrip()
            )
        for row in table.rows:
            _print_fields(
                [(name, format_cell(cell)) for name, cell in row.items() if cell is not None]
            )
    print("\nProvenance")
    _print_fields(report.format_provenance())


def _print_table(table: Table) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table as RichTable
    from rich.text import Text

    def build_grid(interval_separator: str) -> RichTable:
        def format_text(cell: Cell) -> Text:
            cell_text = escape_for_terminal(format_cell(cell))
            return Text(cell_text.replace(" ", interval_separator, isinstance(cell, Estimate)))

        rich_table, columns = (
            RichTable(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1)),
            table.columns,
        )
        for column in columns:
            justify: Literal["left", "right"] = "right" if table.is_numeric(column) else "left"
            rich_table.add_column(format_text(column), justify=justify, overflow="fold")
        for row in table.rows:
            rich_table.add_row(*(format_text(row.get(column)) for column in columns))
        return rich_table

    unlimited_console = Console(width=_UNLIMITED_WIDTH)
    console = Console() if sys.stdout.isatty() else unlimited_console
    fits = unlimited_console.measure(build_grid(" ")).maximum <= console.width
    print(f"\n{escape_for_terminal(table.title)}")
    console.print(build_grid(" " if fits else "\n"))
    if table.note:
        print(escape_for_terminal(table.note))


def _print_fields(fields: list[tuple[str, str]]) -> None:
    print()
    for name, value in fields:
        print(f"  {escape_for_terminal(name)}: {escape_for_terminal(value)}")
