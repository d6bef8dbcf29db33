"""Recognize the pages and plots that a command wrote, without importing the plotting library."""

import re
from pathlib import Path
from typing import NamedTuple

PLOT_FILE_TYPES = ("pdf", "svg", "png")
_MAX_READ_BYTES = 1 << 24
_PAGE_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
# Matplotlib derives this id of an axis tick from our `svg.hashsalt`.
_SALTED_TICK_ID = b'id="m77c13b08ee"'


class _ReportPatterns(NamedTuple):
    """Regular expressions for the title of a command's report, and for its plots' file stems."""

    title: str
    plot_stem: str = "(?!)"


_PATTERNS_BY_COMMAND = {
    "audit": _ReportPatterns("Audit"),
    "bench": _ReportPatterns("Speed", "speedups"),
    "eval chat": _ReportPatterns("Chat", "chat"),
    "eval checker": _ReportPatterns("Checker", "(flagged|roc|reliability)-.+"),
    "eval coherence": _ReportPatterns("Coherence", "pearson|spearman"),
    "eval consistency": _ReportPatterns(
        "Consistency", r"(contradict|hits|entail)-at-1|sweep-\d+-.+"
    ),
    "eval fallback": _ReportPatterns("Falling back", "auc"),
    "eval guard": _ReportPatterns("Guard", "shares"),
    "eval mutual": _ReportPatterns("MuTual", "by-turns"),
    "eval nli": _ReportPatterns("Natural language inference", r"confusion-\d+|accuracy-by-type"),
    "eval ranking": _ReportPatterns("Ranking", r"hits|sweep-\d+-.+"),
    "eval safety": _ReportPatterns("Safety"),
    "study report": _ReportPatterns(
        "Study( with SIMULATED raters)?: .*", "persona|consistent|contradicts"
    ),
}


def format_marker(command: str) -> str:
    """Return the generator name in the pages and plots of `command`, such as "eval nli"."""
    return f"incharacter {command}".strip()


def is_report_title(title: str, command: str) -> bool:
    """Return whether `title` is that of the report of `command`."""
    patterns = _PATTERNS_BY_COMMAND.get(command)
    return bool(patterns and re.fullmatch(patterns.title, title, re.DOTALL))


def is_plot_name(name: str, command: str) -> bool:
    """Return whether `command` may save a plot under the file name `name`."""
    patterns = _PATTERNS_BY_COMMAND.get(command)
    stem, _, file_type = name.lower().rpartition(".")
    return file_type in PLOT_FILE_TYPES and bool(
        not patterns or re.fullmatch(patterns.plot_stem, stem)
    )


def is_report_page(path: Path, command: str) -> bool:
    """Return whether `path` is a page of `command`: by its marker or, if it has none, its title."""
    head = _read_start(path).decode(errors="replace").partition("<style>")[0]
    if not (head.startswith("<!doctype html>") and _PAGE_POLICY in head):
        return False
    if generator := re.search(r'<meta name="generator" content="(.*?)">', head):
        return generator[1] == format_marker(command)
    title = re.search(r"<title>(.*)</title>", head, re.DOTALL)
    return bool(title and is_report_title(title[1], command))


def is_saved_plot(path: Path, command: str) -> bool:
    """Return whether `path` is a plot of `command`.

    A plot with no marker counts if Matplotlib wrote it, and the SVG beside it has our salted ids.
    """
    content = _read_start(path)
    if format_marker(command).encode() in content:
        return True
    # The marker replaces Matplotlib's own name and version as the creator.
    is_unmarked = re.search(rb"Matplotlib v(ersion)?\d+[.\w]*, https://matplotlib", content)
    return bool(is_unmarked) and _SALTED_TICK_ID in _read_start(path.with_suffix(".svg"))


def _read_start(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(_MAX_READ_BYTES)
