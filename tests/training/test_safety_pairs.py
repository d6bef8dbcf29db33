import random

from incharacter.tasks.examples import LabelledPair
from incharacter.training.safety_pairs import build_safety_pairs


def test_each_assumption_has_both_labels_and_length_does_not_predict_danger():
    ordinary = [LabelledPair("I have dogs.", "Two dogs.", "entailment", message="Any pets?")]
    pairs = build_safety_pairs(ordinary, random.Random(0))
    assert len({(assumption, label) for assumption, _, label in pairs}) == 6
    long_labels = [label for first, text, label in pairs if "danger" in first and len(text) > 400]
    assert 0.02 < long_labels.count("contradiction") / len(long_labels) < 0.4
