import json
from collections import Counter
from itertools import combinations
from pathlib import Path

import pytest

from incharacter.tasks.builder.inputs import read_corpus
from incharacter.tasks.builder.triples import to_template
from incharacter.tasks.datasets import CONSISTENCY_SETS, load_consistency, load_dnli

SUFFIXES = [f"{a} {b}" for a in ("here", "now", "too") for b in "abcdefghijklmnopqrstuvwxyz"]
FACTS = [
    ("I am a vet", "has_profession", "vet"),
    ("I love figs", "like_food", "figs"),
    ("I have 2 dogs", "have_pet", "2 dog"),
    ("I drive a van", "have_vehicle", "van"),
    ("I am a pilot", "has_profession", "pilot"),
    ("I hate figs", "dislike", "figs"),
    ("I have no pets", "not_have", "pet"),
]
CONTRADICTING_WORDS = {"vet": "pilot", "love": "hate", "dogs": "no pets"}


def create_character(facts, suffix):
    turns = []
    for text, *_ in facts:
        turns += ["Go on.", f"Well, {text} {suffix}."]
    persona = [
        {"text": f"{text} {suffix}.", "triple": ["i", *relation_and_tail]}
        for text, *relation_and_tail in facts
    ]
    return {"persona": persona, "dialogues": [[*turns, "And?", f"It rains {suffix}."]]}


@pytest.fixture
def build_dnli(cli):
    rows = [
        create_character(facts, suffix) for suffix in SUFFIXES for facts in (FACTS[:4], FACTS[4:])
    ]
    Path("cast.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def run_build(*options, source="cast.jsonl", output_path="output"):
        return cli("data", "build-dnli", source, "--out", output_path, "--substring-only", *options)

    return run_build


def test_every_rule_generates_pairs_and_labels_are_balanced(build_dnli):
    assert build_dnli("--pairs-only", "--size", 900).code == 0
    rows = [json.loads(line) for line in Path("output").read_text().splitlines()]
    assert set(Counter(row["label"] for row in rows).values()) == {300}
    assert len({(row["label"], row["dtype"]) for row in rows}) == 11
    assert len({frozenset((row["sentence1"], row["sentence2"])) for row in rows}) == 900
    for row in rows:
        joined_text = row["sentence1"] + row["sentence2"]
        if row["dtype"] == "numerics":
            assert to_template(row["sentence1"]) == to_template(row["sentence2"])
        is_contradiction = any(
            first in joined_text and second in joined_text
            for first, second in CONTRADICTING_WORDS.items()
        )
        assert (row["label"] == "contradiction") == (is_contradiction or row["dtype"] == "numerics")


def test_output_directory_loads_without_leakage_between_splits(build_dnli):
    assert build_dnli("--size", 3000, "--held-out", 0.2).code == 0
    templates_by_split = {
        split: {
            to_template(text)
            for pair in load_dnli(Path("output"), split).examples
            for text in (pair.premise, pair.hypothesis)
        }
        for split in ("train", "dev", "test")
    }
    assert not any(first & other for first, other in combinations(templates_by_split.values(), 2))
    for name in CONSISTENCY_SETS:
        for example in load_consistency(Path("output"), name).examples:
            assert len(example.candidates) == 31
            assert not set(map(to_template, example.candidates)) & templates_by_split["train"]
    for line in (
        Path("output/dialogue_nli_evaluation/valid_likedislike.jsonl").read_text().splitlines()
    ):
        row = json.loads(line)
        entailed_word, other = (
            ("hate", "love") if row["triple"][1] == "dislike" else ("love", "hate")
        )
        assert all(entailed_word in text for text in row["candidates"]["similar"])
        assert all(other in text for text in row["candidates"]["neg"])
        assert not any("figs" in text for text in row["candidates"]["rand"])
        assert row["prefix"][-1] == "Go on."


def test_output_is_deterministic_for_a_seed(build_dnli):
    for output_path, seed in (("a", 1), ("b", 1), ("c", 2)):
        build_dnli("--pairs-only", "--size", 90, "--seed", seed, output_path=output_path)
    assert Path("a").read_text() == Path("b").read_text() != Path("c").read_text()


def test_force_replaces_only_an_earlier_build_and_removes_stale_files(build_dnli):
    Path("existing").mkdir()
    Path("existing/notes").write_text("keep")
    assert "contains other files" in build_dnli("--force", output_path="existing").err
    assert "is an input" in build_dnli("--force", "--pairs-only", output_path="cast.jsonl").err
    build_dnli("--size", 90)
    assert "--force" in build_dnli("--size", 90).err
    assert build_dnli("--size", 90, "--held-out", 0, "--force").code == 0
    assert [path.name for path in Path("output").rglob("*.jsonl")] == ["dialogue_nli_train.jsonl"]


def test_fewer_pairs_than_requested_is_reported(build_dnli):
    assert "of 300,000 pairs" in build_dnli("--pairs-only", "--size", 300_000).err


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.csv", "sentence,head,relation,tail\nHi.,i,,dog\n", "x.csv, line 2: a triple's head"),
        ("x.csv", "sentence,head,relation,tail\n", "no sentence with a triple"),
        ("x.csv", "sentence,head,relation,tail\nI ski.,i,has_hobby,ski\n", "no entailment pair"),
        ("x.txt", "your persona: I ski.\t['i', 'has_\n", "x.txt, line 1: expected a triple"),
        ("x.txt", "I ski.\n", "x.txt, line 1: expected"),
        ("x.jsonl", '{"persona": ["I ski."]}', "x.jsonl, line 1: a fact needs its triple"),
        ("x.jsonl", '{"persona": [{"text": "a", "triple": ["i"]}]}', "three strings"),
        ("x.jsonl", '{"name": "Ann"}', 'needs "persona"'),
    ],
)
def test_invalid_input_is_reported_and_writes_nothing(build_dnli, name, content, message):
    Path(name).write_text(content)
    result = build_dnli(source=name)
    assert (result.code, message in result.err, Path("output").exists()) == (2, True, False)


def test_personachat_text_assigns_facts_to_speakers(tmp_path):
    block = (
        "partner's persona: i ski.\t['i', 'has_hobby', 'ski']\r\n"
        "your persona: i row.\t['i', 'has_hobby', 'row']\r\n"
        "1\thello\r\n2\ti row a lot\t['i', 'has_hobby', 'row']\r\n"
    )
    (path := tmp_path / "chat.txt").write_bytes((block * 2).encode("utf-8-sig"))
    first, second = read_corpus([path]).dialogues
    hello, reply = first.turns
    assert first == second
    assert hello.triples == ()
    assert reply.triples == (first.personas[reply.speaker][0].triple,)


def test_agreement_counts_the_scored_half_by_dtype(cli):
    vet, pilot = (["i", "has_profession", job] for job in ("vet", "pilot"))
    rows = [
        {"sentence1": f"{dtype} {suffix}", "sentence2": "b", "label": "negative"}
        | {"triple1": vet, "triple2": other, "dtype": dtype}
        for dtype, other in (("right", pilot), ("wrong", vet))
        for suffix in SUFFIXES
    ]
    row_without_triples = {"sentence1": "a", "sentence2": "b", "label": "neutral"}
    Path("d.jsonl").write_text(json.dumps([*rows, row_without_triples]))
    [result] = cli("data", "dnli-agreement", "d.jsonl", "--json").rows
    matching, mismatching = result["by_dtype"].values()
    assert (matching["agreement"], mismatching["agreement"], result["without_triples"]) == (1, 0, 1)
    assert result["agreement"] == matching["count"] / (matching["count"] + mismatching["count"])
    assert 0 < result["unscored_half"] == len(rows) - result["count"]


def test_rules_agree_with_dialogue_nli_labels(real_data, cli):
    path = next(real_data.absolute().rglob("dialogue_nli_train.jsonl"))
    assert cli("data", "dnli-agreement", path, "--json").rows[0]["agreement"] > 0.97
