import json
import sys

import pytest

CONVAI2 = """\
1 your persona: i have two dogs .
2 any pets ?\ti have two dogs .\t\tthe train is late .|i have two dogs .
3 do you like tea ?\ti love tea .\t\tmy car broke down .|i love tea .
"""
CONSISTENCY = {
    "persona": ["i have two dogs ."],
    "prefix": ["any pets ?"],
    "candidates": {"label": ["two dogs ."], "neg": ["i have no dogs ."], "similar": [], "rand": []},
}
RANKERS = """
def shortest(persona, history, candidates):
    return [-len(text) for text in candidates]

class Longest:
    def score(self, persona, history, candidates):
        return [len(text) for text in candidates]

longest, factory, number = Longest(), lambda: Longest(), 3
too_few = lambda persona, history, candidates: [1]
not_finite = lambda persona, history, candidates: [float("nan")] * len(candidates)
failing = lambda persona, history, candidates: 1 / 0
"""


@pytest.fixture
def evaluate(cli, tmp_path, monkeypatch):
    (tmp_path / "valid_self_original.txt").write_text(CONVAI2)
    (tmp_path / "valid_self_revised_no_cands.txt").write_text("1 hi\thello\n")
    for name in ("havenot", "likedislike", "attributes"):
        (tmp_path / f"valid_{name}.jsonl").write_text(json.dumps(CONSISTENCY))
    pairs = [
        {"sentence1": "i have a dog .", "sentence2": "i have no dog .", "label": "negative"},
        {"sentence1": "i have a dog .", "sentence2": "i have a dog .", "label": "positive"},
    ]
    (tmp_path / "dialogue_nli_dev.jsonl").write_text(json.dumps(pairs))
    (tmp_path / "my_rankers.py").write_text(RANKERS)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield lambda *arguments: cli("eval", *arguments, "--data", tmp_path)
    sys.modules.pop("my_rankers", None)


def test_ranking_reports_the_default_system(evaluate):
    (report,) = evaluate("ranking", "--json").rows
    assert (report["system"], report["hits@1"], report["count"]) == ("ranker + checker", 1, 2)
    assert report["partial"] and not report["sampled"]
    (data,) = report["provenance"]["data"].values()
    assert (data["official"], len(data["checksum"])) == (7801, 64)
    assert report["provenance"]["models"]["ranker"]["revision"]


def test_consistency_writes_a_table_a_page_and_plots(evaluate, tmp_path):
    arguments = ["--ranker", "my_rankers:Longest", "--no-rerank", "--at", 1]
    result = evaluate("consistency", *arguments, "--html", "out/a.html", "--plots", "plots")
    assert result.code == 0
    assert "likedislike" in result.out and "chosen: i have no dogs ." in result.out
    assert "<img" in (tmp_path / "out/a.html").read_text(encoding="utf-8")
    assert (tmp_path / "plots/contradict-at-1.pdf").exists()


def test_imported_and_baseline_rankers_can_be_combined(evaluate):
    names = [f"my_rankers:{name}" for name in ("shortest", "Longest", "longest", "factory")]
    arguments = [part for name in (*names, "tfidf") for part in ("--ranker", name)]
    (report,) = evaluate("consistency", *arguments, "--no-rerank", "--limit", 1, "--json").rows
    rates = [row["contradict@1"]["value"] for row in report["tables"]["top_1"]]
    assert (report["contradict@1"], rates[:4], report["sampled"]) == (0, [0, 1, 1, 1], True)


def test_nli_reports_accuracy_and_count(evaluate):
    (report,) = evaluate("nli", "--nli", "checker", "--json").rows
    assert (report["accuracy"], report["count"], report["partial"]) == (1, 2, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--ranker", "my_rankers:too_few"], "one finite number for each"),
        (["--ranker", "my_rankers:not_finite"], "one finite number for each"),
        (["--ranker", "my_rankers:failing"], "ZeroDivisionError"),
        (["--ranker", "my_rankers:number"], "is not a ranker"),
        (["--ranker", "absent_module:score"], "No module named"),
        (["--ranker", "tfdif"], "tfidf"),
        (["--sweep"], "--no-rerank"),
        (["--wording", "revised"], "no candidates"),
        (["--personas", "both"], "data fetch convai2"),
        (["--html", "my_rankers.py/a.html"], "can't write"),
        (["--limit", "0"], "--limit"),
    ],
)
def test_invalid_arguments_exit_with_the_cause(evaluate, arguments, cause):
    result = evaluate("ranking", "--no-rerank", *arguments)
    assert (result.code, result.out) == (2, "")
    assert cause in result.err
