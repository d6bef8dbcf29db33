"""Render a report as one HTML file that needs no network and runs no script."""

import base64
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from incharacter.io.output import write_atomically
from incharacter.reporting.markers import format_marker
from incharacter.reporting.plots import render_plot
from incharacter.reporting.report import Report, format_cell

_TEMPLATES = Environment(
    loader=PackageLoader("incharacter.reporting", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_html(report: Report, command: str = "") -> str:
    """Return `report` as an HTML page, with its plots embedded as SVG and `command` marked."""
    images = [
        (plot.title, base64.b64encode(render_plot(plot, "svg")).decode()) for plot in report.plots
    ]
    return _TEMPLATES.get_template("page.html").render(
        report=report, images=images, format_cell=format_cell, marker=format_marker(command)
    )


def save_html(report: Report, path: Path, command: str = "") -> None:
    """Write the HTML page of `report` to `path` atomically, marked as written by `command`."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(
            render_html(report, command), encoding="utf-8", errors="backslashreplace"
        )
