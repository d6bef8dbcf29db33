import pytest
from hypothesis import given
from hypothesis import strategies as st

from incharacter.tasks.builder.rules import label_triple_sets, label_triples
from incharacter.tasks.builder.triples import Triple


def parse_triple(text):
    return Triple.parse(text.split(" ", 2))


def test_relation_spaces_are_normalized_to_underscores():
    assert Triple.parse(["I", "Has profession", "vet"]) == parse_triple("i has_profession vet")


@pytest.mark.parametrize(
    ("first", "second", "label"),
    [
        ("i have_pet dog", "I have_pet Dog", "entailment"),
        ("i have_children son", "i have_chidren son", "entailment"),
        ("i other <blank>", "i other <blank>", "neutral"),
        ("i have_pet dog", "i have_vehicle truck", "neutral"),
        ("i have_pet 2 dog", "i have_pet 3 cat", "neutral"),
        ("i like_food figs", "i like_food leeks", "neutral"),
        ("i has_profession vet", "mum has_profession pilot", "neutral"),
        ("i not_have cat", "i have_pet dog", "neutral"),
        ("i not_have sibling", "i have_sibling 0 sibling", "neutral"),
        ("i has_profession 0 vet", "i has_profession pilot", "neutral"),
        ("<none> <none> <none>", "i have_pet dog", "neutral"),
        ("i like_food figs", "i dislike fig", "contradiction"),
        ("i not_have pets", "i have_pet 2 dog", "contradiction"),
        ("i have_sibling 0 sibling", "i have_sibling sister", "contradiction"),
        ("i has_profession vet", "i has_profession pilot", "contradiction"),
        ("i physical_attribute tall", "i physical_attribute short", "contradiction"),
        ("i have_pet two dogs", "i have_pet 5 dog", "contradiction"),
        ("i has_age 22", "i has_age 40", "contradiction"),
    ],
)
def test_triple_pair_has_expected_label(first, second, label):
    assert label_triples(parse_triple(first), parse_triple(second)) == label


triples = st.builds(
    Triple,
    st.just("i"),
    st.sampled_from(["have_pet", "not_have", "dislike", "like_animal", "favorite_animal"]),
    st.sampled_from(["dog", "dogs", "0 dog", "2 dog", "3 dog", "pet", "cat", "<blank>", "7"]),
)


@given(triples, triples)
def test_label_is_symmetric(first, second):
    assert label_triples(first, second) == label_triples(second, first)


def test_contradiction_takes_precedence_over_entailment():
    dog = parse_triple("i have_pet dog")
    vet, pilot = parse_triple("i has_profession vet"), parse_triple("i has_profession pilot")
    assert label_triple_sets([dog, vet], [dog, pilot]) == "contradiction"
