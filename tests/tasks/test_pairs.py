import pytest

from incharacter import InputError
from incharacter.tasks.examples import LabelledPair
from incharacter.tasks.pairs import read_pairs


def parse_pairs(tmp_path, name, text, label=None):
    (tmp_path / name).write_text(text)
    return list(read_pairs(tmp_path / name, label))


@pytest.mark.parametrize(
    ("name", "text", "label"),
    [
        ("p.jsonl", '[{"sentence1": "A", "sentence2": "B", "label": "negative"}]', None),
        ("p.jsonl", '{"earlier": "A", "later": "B"}', "contradiction"),
        ("p.csv", "Premise;Hypothesis;Label\nA;B;Contradiction", "neutral"),
        ("p.tsv", "fact\treply\tlabel\nA\tB\t", "contradiction"),
    ],
)
def test_all_formats_parse_to_the_same_pair(tmp_path, name, text, label):
    assert parse_pairs(tmp_path, name, text, label) == [LabelledPair("A", "B", "contradiction")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"premise": "A"}', "are needed"),
        ('{"premise": "A", "hypothesis": " "}', "must not be empty"),
        ('{"premise": "A", "hypothesis": "B", "label": 0}', "unknown label 0"),
    ],
)
def test_invalid_row_error_has_line_number(tmp_path, text, message):
    with pytest.raises(InputError, match=f"line 1: .*{message}"):
        parse_pairs(tmp_path, "p.jsonl", text)
