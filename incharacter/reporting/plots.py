"""Render a report's plots, for its HTML page and for print."""

import io
import re
import textwrap
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from incharacter.io.output import write_atomically
from incharacter.reporting.markers import PLOT_FILE_TYPES, format_marker
from incharacter.reporting.report import Chart, Estimate, Matrix, Plot

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#F0E442", "#555555")
_HATCHES = ("", "///", "...", "xxx")
_MAX_VERTICAL_GROUPS = 5


def render_plot(plot: Plot, file_type: str, command: str = "") -> bytes:
    """Return `plot` as the bytes of an image of `file_type`: pdf, svg or png.

    Its metadata names `command` as the creator.
    """
    with matplotlib.rc_context(
        {
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.axisbelow": True,
            "legend.frameon": False,
            "pdf.fonttype": 42,  # publishers refuse the default, Type 3
            "svg.hashsalt": "incharacter",
            "text.parse_math": False,
        }
    ):
        figure = Figure(figsize=_compute_figure_size(plot), layout="constrained")
        axes = figure.subplots()
        if isinstance(plot, Matrix):
            _draw_matrix(axes, plot)
        else:
            (_draw_bars if _has_groups(plot) else _draw_lines)(axes, plot)
            if len(plot.series) > 1:
                figure.legend(loc="outside lower center", ncols=_count_legend_columns(plot))
        axes.set_title(_wrap_label(plot.title, 44 if isinstance(plot, Matrix) else 64))
        buffer = io.BytesIO()
        creator_key = "Software" if file_type == "png" else "Creator"
        metadata = {creator_key: format_marker(command)}
        figure.savefig(buffer, format=file_type, dpi=300, metadata=metadata)
    return buffer.getvalue()


def list_plot_paths(plot: Plot, directory: Path) -> list[Path]:
    """Return the path of `plot` in `directory` for each of `PLOT_FILE_TYPES`."""
    stem = re.sub(r"[^\w-]+", "-", plot.key)
    return [directory / f"{stem}.{file_type}" for file_type in PLOT_FILE_TYPES]


def save_plots(plots: Sequence[Plot], directory: Path, command: str = "") -> None:
    """Write each of `plots` to its paths in `directory`, marked as written by `command`."""
    for plot in plots:
        for path in list_plot_paths(plot, directory):
            with write_atomically(path) as temporary_path:
                temporary_path.write_bytes(render_plot(plot, path.suffix[1:], command))


def _has_groups(chart: Chart) -> bool:
    return any(isinstance(x, str) for x in chart.x)


def _count_legend_columns(chart: Chart) -> int:
    return max(1, min(4, 64 // (max(map(len, chart.series), default=0) + 6)))


def _compute_figure_size(plot: Plot) -> tuple[float, float]:
    if isinstance(plot, Matrix):
        return 4.8, 4.2
    horizontal = _has_groups(plot) and len(plot.x) > _MAX_VERTICAL_GROUPS
    height = 1 + len(plot.x) * (0.14 + 0.14 * len(plot.series)) if horizontal else 3.6
    return 6.4, min(height, 30) + 0.22 * len(plot.series) / _count_legend_columns(plot)


def _wrap_label(text: object, width: int = 80) -> str:
    sanitized = "".join(c if c.isprintable() else " " for c in str(text))
    return textwrap.fill(sanitized, width, break_long_words=False)


def _get_values_and_errors(points: Sequence[Estimate | float]) -> tuple[np.ndarray, np.ndarray]:
    """Return the values of `points`, and the lengths of their lower and upper error bars."""
    estimates = [p if isinstance(p, Estimate) else Estimate(p) for p in points]
    values, low, high = np.array([(e.value, e.low, e.high) for e in estimates], float).T
    return values, np.array([values - low, high - values]).clip(0)


def _draw_bars(axes: Axes, chart: Chart) -> None:
    positions, width = np.arange(len(chart.x)), 0.8 / max(len(chart.series), 2)
    horizontal = len(chart.x) > _MAX_VERTICAL_GROUPS
    for series_index, (name, points) in enumerate(chart.series.items()):
        values, errors = _get_values_and_errors(points)
        hatch_index, colour = divmod(series_index, len(_COLOURS))
        offsets = positions + width * (series_index - (len(chart.series) - 1) / 2)
        style: dict[str, Any] = {
            "label": _wrap_label(name),
            "color": _COLOURS[colour],
            "hatch": _HATCHES[hatch_index % len(_HATCHES)],
            "xerr" if horizontal else "yerr": errors,
            "error_kw": {"capsize": 2, "elinewidth": 1},
        }
        (axes.barh if horizontal else axes.bar)(offsets, values, width, **style)
    group_axis, value_axis = (axes.yaxis, axes.xaxis) if horizontal else (axes.xaxis, axes.yaxis)
    group_axis.set_ticks(
        positions, [_wrap_label(x, 36 if horizontal else 64 // len(chart.x)) for x in chart.x]
    )
    group_axis.set_label_text(_wrap_label(chart.x_label))
    value_axis.set_label_text(_wrap_label(chart.y_label))
    value_axis.grid(alpha=0.3)
    if horizontal:
        axes.set_ylim(len(chart.x) - 0.5, -0.5)


def _draw_lines(axes: Axes, chart: Chart) -> None:
    x = np.array(chart.x, float)
    markers = cycle("os^Dv") if len(x) <= 20 else cycle([""])
    for (name, points), colour in zip(chart.series.items(), cycle(_COLOURS)):
        values, (down, up) = _get_values_and_errors(points)
        axes.plot(
            x, values, marker=next(markers), markersize=4, color=colour, label=_wrap_label(name)
        )
        axes.fill_between(x, values - down, values + up, color=colour, alpha=0.12, linewidth=0)
    axes.set(xlabel=_wrap_label(chart.x_label), ylabel=_wrap_label(chart.y_label))
    axes.grid(alpha=0.3)


def _draw_matrix(axes: Axes, matrix: Matrix) -> None:
    counts = np.array(matrix.counts)
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        text, colour = f"{counts[row, column]:,}\n{share:.0%}", "white" if share > 0.6 else "black"
        axes.text(column, row, text, ha="center", va="center", color=colour)
    for axis, label in ((axes.xaxis, matrix.x_label), (axes.yaxis, matrix.y_label)):
        axis.set_ticks(range(len(counts)), [_wrap_label(name, 14) for name in matrix.labels])
        axis.set_label_text(_wrap_label(label))
    axes.spines[:].set_visible(False)
