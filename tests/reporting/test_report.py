import base64
import json
import re

import pytest

from incharacter.cli.reporting import print_report, publish
from incharacter.reporting.html import save_html
from incharacter.reporting.plots import save_plots
from incharacter.reporting.report import Chart, Estimate, Matrix, Report, Table, format_cell

SPECIAL_TEXT = "<script>alert(1)</script> [bold]x[/red] $\\frac{$ \x1b[2J \ud800"
REPORT = Report(
    SPECIAL_TEXT,
    {"share": 0.5},
    [
        Table(
            "t",
            SPECIAL_TEXT,
            [{SPECIAL_TEXT: SPECIAL_TEXT, "share": Estimate(0.5, 0.25, 0.75)}, {"count": 1200}],
            SPECIAL_TEXT,
        )
    ],
    [
        Chart(
            "../bars",
            SPECIAL_TEXT,
            [SPECIAL_TEXT, "b"],
            {SPECIAL_TEXT: [Estimate(0.5, 0.2, 0.7), 0.1], "c": [0.2, 0.3]},
        ),
        Chart("lines", "Lines", [0, 1], {"a": [Estimate(0.5, 0.2, 0.7), Estimate(0.1)]}),
        Matrix("matrix", "Matrix", ["yes", "no"], [[3, 1], [0, 0]]),
    ],
    [Table("worst", "Worst", [{"text": SPECIAL_TEXT, "absent": None}])],
    {"models": {SPECIAL_TEXT: {"revision": "abc"}}},
    [SPECIAL_TEXT],
)


def test_format_cell_rounds_numbers_and_shows_intervals():
    cells = [Estimate(0.5, 0.25, 0.75), Estimate(1.0), 1200, 0.00021, 1234.56, None]
    expected = ["0.500 [0.250, 0.750]", "1.000", "1,200", "0.0002", "1,234.6", "–"]
    assert list(map(format_cell, cells)) == expected


def test_json_has_the_figures_at_its_top_level():
    report = json.loads(json.dumps(REPORT.as_json(), allow_nan=False))
    assert (report["format"], report["share"]) == (1, 0.5)
    assert report["tables"]["t"][0]["share"] == {"value": 0.5, "low": 0.25, "high": 0.75}


def test_terminal_output_escapes_markup_and_control_characters(capsys):
    print_report(REPORT)
    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    assert printed.count("[bold]x[/red]") == 8
    assert "0.500 [0.250, 0.750]" in printed


def test_page_is_self_contained_and_escapes_html(tmp_path):
    save_html(REPORT, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    images = [base64.b64decode(s.removeprefix("data:image/svg+xml;base64,")) for s in sources]
    assert [b"<svg" in image for image in images] == [True] * 3


def test_plots_are_saved_inside_their_directory(tmp_path):
    save_plots(REPORT.plots[:1], tmp_path / "plots")
    signatures = {path.suffix: path.read_bytes()[:4] for path in (tmp_path / "plots").iterdir()}
    assert signatures == {".pdf": b"%PDF", ".svg": b"<?xm", ".png": b"\x89PNG"}


def test_page_is_saved_despite_a_broken_pipe(tmp_path, monkeypatch):
    class ClosedPipe:
        def write(self, text):
            raise BrokenPipeError

    monkeypatch.setattr("sys.stdout", ClosedPipe())
    with pytest.raises(BrokenPipeError):
        publish(Report("Title", {}), html=tmp_path / "report.html")
    assert "<h1>Title</h1>" in (tmp_path / "report.html").read_text(encoding="utf-8")
