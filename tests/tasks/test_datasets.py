import json
import shutil
from pathlib import Path

import pytest

from incharacter import InputError, Turn
from incharacter.nli.transcript import split_turns
from incharacter.tasks import datasets
from incharacter.tasks.releases import RELEASES

LOADERS = [load for release in RELEASES.values() for load in release.splits.values()]


def load_all_splits(data_directory):
    splits = []
    for load in LOADERS:
        try:
            splits.append(load(data_directory).examples)
        except datasets.MissingDataError:
            splits.append(None)
    return splits


def test_data_directory_precedence_is_argument_then_environment_then_default(monkeypatch):
    monkeypatch.setenv("INCHARACTER_DATA", "from_environment")
    assert (datasets.data_folder(Path("from_argument")), datasets.data_folder(None)) == (
        Path("from_argument"),
        Path("from_environment"),
    )
    monkeypatch.delenv("INCHARACTER_DATA")
    assert "incharacter" in datasets.data_folder(None).parts


def test_a_consistency_prefix_ends_with_the_partner(tiny_data):
    (example,) = datasets.load_consistency(tiny_data, "likedislike").examples
    assert [turn.speaker for turn in example.history] == ["bot", "partner"]
    assert (example.gold, example.contradicting) == ("jazz is my favorite .", {"i hate jazz ."})
    assert (example.entailed, len(example.candidates)) == ({"i play jazz records daily ."}, 5)


def test_consistency_example_keeps_ten_candidates_per_kind(tiny_data):
    distractors = {kind: [f"{kind} {n}" for n in range(30)] for kind in ("neg", "similar", "rand")}
    row = {"persona": ["a"], "prefix": ["b"], "candidates": {"label": ["c"], **distractors}}
    next(tiny_data.rglob("valid_havenot.jsonl")).write_text(json.dumps(row))
    (example,) = datasets.load_consistency(tiny_data, "havenot").examples
    assert (len(example.candidates), len(example.contradicting)) == (31, 10)


def test_dnli_split_has_labels_kinds_and_partial_flag(tiny_data):
    split = datasets.load_dnli(tiny_data, "dev")
    assert (split.examples[1].label, split.examples[1].kind) == (
        "contradiction",
        "relation_swap_pp",
    )
    assert (split.partial, split.official_count) == (True, 16_500)
    assert split.checksum != datasets.load_dnli(tiny_data, "test").checksum


def test_decode_bot_is_the_last_speaker(tiny_data):
    example = datasets.load_decode(tiny_data, "dev").examples[0]
    assert example.history == (Turn("bot", "I have two dogs."), Turn("partner", "Any other pets?"))
    assert (example.reply, example.contradicts) == ("I have no dogs.", True)


def test_mutual_is_in_numeric_order_and_hides_test_answers(tiny_data):
    dev = datasets.load_mutual(tiny_data, "dev").examples
    assert [(example.id, example.answer) for example in dev] == [("dev_2", 1), ("dev_10", 0)]
    (unlabelled,) = datasets.load_mutual(tiny_data, "test", plus=True).examples
    assert unlabelled.answer is None
    assert unlabelled.turns == (("m", "Is the shop open?"), ("f", "It shuts at 5:30."))
    assert split_turns("m ; f : hi . f : warm : yes") == (("m;f", "hi ."), ("f", "warm : yes"))


@pytest.mark.parametrize("kind", ["gztar", "zip"])
def test_mutual_archive_and_directory_load_identically(tiny_data, tmp_path, kind):
    shutil.copytree(tiny_data / "mutual", tmp_path / "MuTual-master/data")
    shutil.make_archive(tmp_path / "packed/mutual/MuTual-master", kind, tmp_path, "MuTual-master")
    assert datasets.load_mutual(tmp_path / "packed") == datasets.load_mutual(tiny_data)


def test_manually_extracted_archives_load(tiny_data):
    expected = load_all_splits(tiny_data)
    for source, destination in [
        ("dialogue_nli", "dnli/dialogue_nli"),
        ("mutual", "MuTual-master/data"),
        ("decode", "decode_v0.1"),
    ]:
        shutil.move(tiny_data / source, tiny_data / destination)
    for path in (tiny_data / "convai2").iterdir():
        path.rename(tiny_data / path.name)
    assert load_all_splits(tiny_data) == expected


def test_crlf_byte_order_mark_and_macos_metadata_are_ignored(tiny_data):
    expected = load_all_splits(tiny_data)
    for path in [path for path in tiny_data.rglob("*") if path.is_file()]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
        for metadata_name in (".DS_Store", f"._{path.name}"):
            path.with_name(metadata_name).write_bytes(b"\0\xff")
    assert load_all_splits(tiny_data) == expected


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("dialogue_nli_dev.jsonl", "negative", "maybe", "line 1: item 2: unknown label 'maybe'"),
        ("dialogue_nli_dev.jsonl", '"negative"', "null", 'item 2: the field "label"'),
        ("valid_havenot.jsonl", '"neg"', '"bad"', 'line 1: the field "neg"'),
        ("valid_self_original.txt", "\n3 ", "\n", "line 3: a ConvAI2 line"),
        ("dev_10.txt", '"A"', '"AB"', "line 1: unknown answer 'AB'"),
        ("dev_10.txt", "}", "", "not valid JSON"),
        ("human-bot.jsonl", "false", '"no"', 'line 2: "is_contradiction"'),
    ],
)
def test_invalid_row_error_has_path_and_line_number(tiny_data, name, old, new, message):
    path = next(tiny_data.rglob(name))
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(InputError) as exception_info:
        load_all_splits(tiny_data)
    assert str(path) in str(exception_info.value)
    assert message in str(exception_info.value)


@pytest.mark.parametrize("release", RELEASES.values(), ids=RELEASES)
def test_missing_data_error_names_the_fetch_command(tmp_path, release):
    for load in release.splits.values():
        with pytest.raises(InputError, match=f"incharacter data fetch {release.name}"):
            load(tmp_path / "nowhere")


def test_real_sets_have_their_official_counts(real_data):
    for load in (datasets.load_convai2, datasets.load_mutual, datasets.load_decode):
        split = load(real_data)
        assert len(split.examples) == split.official_count
