from incharacter.agents.rerank import Reranking
from incharacter.evaluation.report import Chart, Matrix, Report, Table, build_benchmark_report
from incharacter.evaluation.sample import Sample
from incharacter.tasks.datasets import Split


def test_report_has_the_notes_and_provenance_of_every_sample():
    samples = [Sample.from_splits([Split(name, [1, 2], None, "abc")], seed=7) for name in "ab"]
    report = build_benchmark_report(
        "Title",
        {"accuracy": 1},
        [Table("table", "Table", [])],
        [Chart("chart", "Chart", [], {}), Matrix("matrix", "Matrix", [], [])],
        samples=samples,
        models={},
        reranking=Reranking(2, 3),
        notes=["Caveat."],
    )
    assert isinstance(report, Report)
    assert report.notes == ["Scored 2 examples of a.", "Scored 2 examples of b.", "Caveat."]
    provenance = report.provenance
    assert list(provenance) == ["data", "seed", "models", "reranking", "hardware", "libraries"]
    assert (list(provenance["data"]), provenance["seed"]) == (["a", "b"], 7)
    assert provenance["reranking"] == {"lambda": 2, "k": 3}
