import numpy as np
import pytest

from incharacter.core.errors import InputError
from incharacter.evaluation.nli import build_nli_report, has_label
from incharacter.evaluation.sample import Sample
from incharacter.tasks.datasets import Split
from incharacter.tasks.examples import LabelledPair

PAIRS = [
    LabelledPair("a", "one", "entailment", kind="same"),
    LabelledPair("b", "two", "entailment", kind="same"),
    LabelledPair("c", "three", "neutral"),
    LabelledPair("d", "four", "contradiction", kind="number"),
    LabelledPair("e", "hidden", None),
]


class StubModel:
    def __init__(self, spec, rows):
        self.spec, self.rows = spec, rows

    def predict(self, pairs):
        self.received_pairs = pairs
        return np.array(self.rows)


def test_figures_match_expected_values(checker):
    spec = checker.nli.spec
    half = StubModel(spec, [[0.8, 0.1, 0.1], [0.3, 0.6, 0.1], [0.1, 0.8, 0.1], [0.9, 0.1, 0]])
    perfect = StubModel(spec, np.eye(3)[[0, 0, 1, 2]])
    sample = Sample.from_splits([Split("tiny", PAIRS, 50, "abc")], has_answer=has_label)
    report = build_nli_report(sample, {"half": half, "perfect": perfect}).as_json()
    tables = report["tables"]
    assert (report["accuracy"], report["count"], report["partial"]) == (0.5, 4, True)
    assert half.received_pairs[0] == ("A.", "One.")
    assert [list(row.values())[2:] for row in tables["confusion"][:3]] == [
        [1, 1, 0],
        [0, 1, 0],
        [1, 0, 0],
    ]
    assert {row["type"]: row["half"]["value"] for row in tables["by_type"]} == {
        "entailment: same": 0.5,
        "neutral: untyped": 1,
        "contradiction: number": 0,
    }
    (comparison,) = tables["comparisons"]
    assert (comparison["difference"]["value"], comparison["p"]) == (-0.5, 0.5)
    assert [row["premise"] for row in report["examples"]["worst"]] == ["d", "b"]
    assert "Left out 1" in report["notes"][1]
    assert "official set has 50" in report["notes"][2]


def test_split_without_answers_raises_an_input_error():
    with pytest.raises(InputError, match="no examples with answers"):
        Sample.from_splits([Split("hidden", PAIRS[-1:], None, "")], has_answer=has_label)


def test_limit_draws_a_seeded_sample_and_adds_a_note():
    splits = [Split("a", list(range(50)), None, ""), Split("b", list(range(50, 100)), None, "")]
    sample = Sample.from_splits(splits, 20, seed=3)
    assert sample == Sample.from_splits(splits, 20, seed=3)
    assert sample.examples != Sample.from_splits(splits, 20, seed=4).examples
    assert sample.sources == ["a" if number < 50 else "b" for number in sample.examples]
    assert sample.get_counts() == {"count": 20, "sampled": True, "partial": False}
    assert "a sample of 20 examples out of 100 (seed 3)" in sample.format_notes()[0]
    assert not Sample.from_splits(splits, 100).get_counts()["sampled"]
