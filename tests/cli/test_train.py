import json
import shutil
from dataclasses import replace
from itertools import islice, product
from pathlib import Path

import numpy as np
import pytest
import torch

from incharacter import Agent, Checker
from incharacter.nli.labels import LABELS
from incharacter.nli.model import load_nli
from incharacter.retrieval.bank import load_default_exchanges, save_exchanges
from incharacter.training import checker_examples, embedding, loop, ranker
from incharacter.training.adapters import Job
from incharacter.training.ranker_rows import read_answers
from incharacter.zoo.registry import resolve_model

OBJECTS = ["dogs", "cats", "two dogs", "two cats", "a nurse", "the dogs", "my cats", "the cats"]
HYPOTHESIS_TEMPLATES = dict(
    zip(LABELS, ["I do have {}.", "You love {}.", "I have no {}."], strict=True)
)
PAIRS = [
    (f"I have {noun}.", HYPOTHESIS_TEMPLATES[label].format(noun), label)
    for noun, label in product(OBJECTS, LABELS)
]
SHUFFLED_LABELS = ("contradiction", "entailment", "neutral")
SHORT_RUN = ("--epochs", 1, "--batch-size", 16)
LONG_RUN = ("--epochs", 12, "--batch-size", 8, "--learning-rate", 0.01)


def write_json_lines(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture(autouse=True)
def inputs(cli, tiny, monkeypatch):
    """Write small input files to the working directory, and truncate the packaged data."""
    for name, pairs in (("pairs", PAIRS), ("contradictions", [p[:2] for p in PAIRS[2::3]])):
        columns = ("premise", "hypothesis", "label")
        write_json_lines(
            f"{name}.jsonl", (dict(zip(columns, pair, strict=False)) for pair in pairs)
        )
    turns = ["Hi!", "I love {}.", "Do you have {}?", "I do."]
    write_json_lines(
        "dialogues.jsonl",
        (
            {"persona": [f"I have {noun}."], "turns": [turn.format(noun) for turn in turns]}
            for noun in OBJECTS
        ),
    )
    words = {word for pair in PAIRS for word in " ".join(pair[:2]).lower().replace(".", "").split()}
    rng = np.random.default_rng(0)
    Path("glove.txt").write_text(
        "".join(f"{word} {' '.join(map(str, rng.normal(size=16)))}\n" for word in sorted(words))
    )
    Path("packaged").mkdir()
    for name in (*checker_examples.PAIR_FILE_WEIGHTS, "scenes.jsonl"):
        with (checker_examples.DATA_DIRECTORY / name).open("rb") as stream:
            line_count = 1 if name == "scenes.jsonl" else 5
            Path("packaged", name).write_bytes(b"".join(islice(stream, line_count)))
    Path("packaged/safety.tsv").write_text("kind\tmessage\treply\nnone\tHi!\tHello.\n")
    monkeypatch.setattr(checker_examples, "DATA_DIRECTORY", Path("packaged"))
    bank, answers = load_default_exchanges()[:20], read_answers()[:12]
    save_exchanges(bank, Path("bank"))
    monkeypatch.setattr(ranker, "load_default_exchanges", lambda: bank)
    monkeypatch.setattr(ranker, "read_answers", lambda: answers)
    monkeypatch.setattr(embedding, "STOCK_ENCODER", str(tiny("roberta", labels=None)))


@pytest.fixture
def train(cli):
    def run_command(command, *options, output_directory="out"):
        result = cli("train", command, "--out", output_directory, *options)
        assert result.code == 0, result.err
        assert not Path(output_directory, loop.CHECKPOINT_FILE).exists()
        return result

    return run_command


@pytest.fixture
def interrupt(cli, monkeypatch):
    """Run a command that saves at every step, and press Ctrl-C after the second."""
    save = loop._save_checkpoint

    def save_and_stop(path, run_identity, step, *state):
        save(path, run_identity, step, *state)
        if step == 2:
            raise KeyboardInterrupt

    def create_checkpointing_job(base, output_directory, rank, schedule, limit):
        return Job(base, output_directory, rank, replace(schedule, checkpoint_seconds=0), limit)

    def run_command(command, *options):
        with monkeypatch.context() as patch:
            patch.setattr(loop, "_save_checkpoint", save_and_stop)
            patch.setattr("incharacter.training.adapters.Job", create_checkpointing_job)
            assert cli("train", command, "--out", "out", *options).code == 130

    return run_command


def compute_accuracy(model):
    predictions = load_nli(model).predict([pair[:2] for pair in PAIRS]).argmax(1)
    return np.mean(
        [LABELS[index] == pair[2] for index, pair in zip(predictions, PAIRS, strict=True)]
    )


def read_weights(directory):
    return {path.name: path.read_bytes() for path in Path(directory).glob("*.safetensors")}


@pytest.mark.parametrize(
    ("architecture", "labels"),
    [
        ("bert", SHUFFLED_LABELS),
        ("bert", ("bad", "good")),
        *((name, None) for name in ("bert", "roberta", "deberta-v2", "distilbert")),
    ],
)
def test_a_transformer_learns_pairs_with_or_without_an_nli_head(
    train, tiny, unexported, architecture, labels
):
    train("nli", "--pairs", "pairs.jsonl", "--base", tiny(architecture, labels), *LONG_RUN)
    assert compute_accuracy("out") > 0.9


@pytest.mark.parametrize("glove", [False, True])
@pytest.mark.parametrize("architecture", ["esim", "infersent"])
def test_a_recurrent_model_learns_pairs_and_drives_a_checker(train, tiny, architecture, glove):
    vectors = ("--glove", "glove.txt") if glove else ("--base", tiny(labels=None))
    options = ("--architecture", architecture, "--hidden", 16, *vectors)
    train("nli", "--pairs", "pairs.jsonl", *options, *LONG_RUN)
    Path("glove.txt").unlink()
    moved = Path("out").rename("moved")
    assert compute_accuracy(moved) > 0.9
    assert Checker.load(moved).check("I have no dogs.", ["I have dogs."]).flagged
    edge_probabilities = load_nli(moved).predict([("", ""), ("🐕", "dogs " * 600)])
    np.testing.assert_allclose(edge_probabilities.sum(1), 1, atol=1e-5)


def test_default_corpus_is_dialogue_nli(train, tiny, tiny_data):
    rows = len(json.loads((tiny_data / "dialogue_nli/dialogue_nli_train.jsonl").read_bytes()))
    result = train("nli", "--data", tiny_data, "--base", tiny(), *SHORT_RUN)
    assert f"Training on {rows} rows" in result.err


def test_a_checker_learns_from_dialogues_and_runs_on_onnx(train, tiny):
    # Each copy of a pair is rendered in another random way, so one copy may miss the checked one.
    files = ("--dialogues", "dialogues.jsonl", *["--contradictions", "contradictions.jsonl"] * 6)
    # A long scene would outnumber the dialogues' pairs, and take most of the time.
    write_json_lines("packaged/scenes.jsonl", [{"message": "Hi!", "reply": "I love cats."}])
    options = ("--epochs", 25, "--batch-size", 16, "--learning-rate", 0.004)
    train("nli", *files, "--base", tiny(labels=None), *options)
    checker = Checker.load("out")
    assert checker.nli.spec.settings.input_format == 2
    contradiction_score, consistent_score = (
        np.mean(
            [
                checker.check(reply.format(noun), [f"I have {noun}."]).contradiction
                for noun in OBJECTS
            ]
        )
        for reply in ("I have no {}.", "I love {}.")
    )
    assert contradiction_score > consistent_score + 0.2


def test_distillation_maps_teacher_probabilities_to_the_student_label_order(
    train, tiny, unexported
):
    train(
        "nli",
        "--pairs",
        "pairs.jsonl",
        "--base",
        tiny(labels=LABELS[::-1]),
        *LONG_RUN,
        output_directory="t",
    )
    write_json_lines("open.jsonl", ({"premise": a, "hypothesis": b} for a, b, _ in PAIRS))
    student = tiny(labels=SHUFFLED_LABELS)
    train("nli", "--unlabelled", "open.jsonl", "--teacher", "t", "--base", student, *LONG_RUN)
    assert compute_accuracy("out") > 0.9


def test_a_trained_gate_resolves_from_another_working_directory(
    train, tiny, unexported, monkeypatch
):
    train("nli", "--pairs", "pairs.jsonl", "--base", tiny(), *LONG_RUN, output_directory="t")
    files = (
        "--dialogues",
        "dialogues.jsonl",
        "--contradictions",
        "contradictions.jsonl",
        "--teacher",
        "t",
    )
    train(
        "gate",
        "--contradictions",
        "contradictions.jsonl",
        "--base",
        tiny(labels=None),
        *SHORT_RUN,
        output_directory="my-gate",
    )
    train("nli", *files, "--gate", "my-gate", "--base", tiny(), *SHORT_RUN)
    monkeypatch.chdir("bank")
    checker = Checker.load("../out")
    facts = [f"I have {noun}." for noun in OBJECTS]
    assert 0 < len(checker.gate.select_pairs(facts, ["I have no dogs."])) < len(facts)
    assert 0 < checker.check("I have no dogs.", facts).contradiction < 1


def test_a_ranker_learns_its_dialogues_and_chats(train, tiny, unexported):
    files = ("--dialogues", "dialogues.jsonl", "--fact-replies", "contradictions.jsonl")
    options = ("--epochs", 10, "--batch-size", 32, "--learning-rate", 0.005, "--rank", 8)
    train("ranker", *files, "--base", tiny(labels=None), *options)
    agent = Agent.load(["I have cats."], nli=None, ranker="out", bank="bank")
    turns = ["Hi!", "I love cats.", "Do you have cats?", "I do."]
    best = [agent.rank(turns[1::2], agent.persona, turns[:end])[0].text for end in (1, 3)]
    assert best == turns[1::2]
    assert agent.reply("Hi!").candidates


@pytest.mark.parametrize(
    "options",
    [
        ("nli", "--pairs", "pairs.jsonl"),
        ("nli", "--dialogues", "dialogues.jsonl", "--limit", 40),
        ("nli", "--pairs", "pairs.jsonl", "--architecture", "esim", "--hidden", 8),
        ("ranker", "--dialogues", "dialogues.jsonl", "--limit", 6),
    ],
)
def test_an_interrupted_run_resumes_to_the_same_weights(cli, train, interrupt, tiny, options):
    command = (*options, "--epochs", 2, "--batch-size", 8, "--base", tiny(labels=None))
    train(*command, output_directory="uninterrupted")
    interrupt(*command)
    for change in (("--seed", 1), ("--base", tiny(labels=None, seed=1))):
        assert "other data or options" in cli("train", *command, *change, "--out", "out").err
    torch.rand(1)  # a new process would have another random state too
    assert "Resuming from step 2" in train(*command).err
    assert read_weights("out") == read_weights("uninterrupted") != {}


def test_stale_word_vectors_are_ignored(train, interrupt, tiny):
    options = ("--pairs", "pairs.jsonl", "--architecture", "infersent", "--hidden", 16, *LONG_RUN)
    interrupt("nli", *options, "--glove", "glove.txt")
    Path("out", loop.CHECKPOINT_FILE).unlink()
    train("nli", *options, "--base", tiny(labels=None))
    assert compute_accuracy("out") > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--pairs", "missing.jsonl"), "can't read missing.jsonl"),
        (("--pairs", "empty.jsonl"), "nothing to train on"),
        (("--pairs", "contradictions.jsonl"), "contradictions.jsonl: pair 1 has no label"),
        (("--unlabelled", "contradictions.jsonl"), "need a --teacher"),
        (("--glove", "glove.txt"), "--glove"),
        (("--pairs", "pairs.jsonl", "--base", "esim"), "can't be this model's --base"),
        (("--pairs", "pairs.jsonl", "--gate", "someone/encoder"), "not a trained gate"),
        (("--pairs", "pairs.jsonl", "--out", "glove.txt"), "glove.txt is a file"),
    ],
)
def test_invalid_options_print_one_error_and_write_nothing(cli, tiny, options, message):
    Path("empty.jsonl").touch()
    result = cli("train", "nli", "--out", "out", "--base", tiny(), *options)
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert message in result.err
    assert not Path("out").exists()


def test_a_recurrent_teacher_is_rejected(cli, train, tiny):
    options = ("--pairs", "pairs.jsonl", "--base", tiny(), *SHORT_RUN)
    train("nli", *options, "--architecture", "infersent", "--hidden", 4, output_directory="t")
    result = cli("train", "nli", *options, "--teacher", "t", "--out", "out")
    assert result.code == 2
    assert "must be a transformer" in result.err


def test_a_finished_model_is_replaced_only_with_overwrite(cli, train, tiny):
    options = ("--pairs", "pairs.jsonl", "--base", tiny(), *SHORT_RUN)
    train("nli", *options)
    original_weights = read_weights("out")
    assert "already holds a model" in cli("train", "nli", *options, "--out", "out").err
    assert read_weights("out") == original_weights
    train("nli", *options, "--seed", 7, "--overwrite")
    assert read_weights("out") != original_weights


def test_a_directory_named_like_a_zoo_entry_resolves_to_the_directory(cli, train, tiny):
    result = train(
        "nli", "--pairs", "pairs.jsonl", "--base", tiny(), *SHORT_RUN, output_directory="checker"
    )
    assert resolve_model(result.err.split()[-1], "nli").base == str(tiny())
    write_json_lines("cases.jsonl", [{"reply": "Hi.", "contradicts": False}] * 20)
    result = cli("train", "calibrate", "--input", "cases.jsonl", "--out", "checker")
    assert "already holds a model" in result.err


@pytest.mark.parametrize(
    ("model", "output_directory"), [("t", "out"), ("./t/", "t"), ("plain", "out")]
)
def test_a_calibrated_model_flags_as_reported(
    cli, train, tiny, unexported, model, output_directory
):
    train("nli", "--pairs", "pairs.jsonl", "--base", tiny(), *SHORT_RUN, output_directory="t")
    shutil.copytree(tiny(), "plain")
    rows = [{"persona": [a], "reply": b, "contradicts": c == LABELS[2]} for a, b, c in PAIRS]
    write_json_lines("cases.jsonl", rows)
    options = ("--input", "cases.jsonl", "--false-alarms", 0.25, "--nli", model)
    (report,) = train("calibrate", *options, output_directory=output_directory).rows
    checked = cli("check", "--input", "cases.jsonl", "--nli", output_directory).rows
    rates = [np.mean([r["flagged"] for r in checked if r["contradicts"] == c]) for c in (0, 1)]
    assert rates == [report["false_alarms"], report["recall"]]
    assert 0 < report["false_alarms"] <= 0.25
    assert Checker.load(output_directory).calibration.threshold == report["threshold"] != 0.5


@pytest.mark.parametrize(
    "options", [("nli", "--pairs", "pairs.jsonl"), ("ranker", "--dialogues", "dialogues.jsonl")]
)
def test_training_continues_from_a_trained_adapter(train, tiny, unexported, options):
    train(*options, "--base", tiny(labels=None), "--rank", 4, *SHORT_RUN, output_directory="first")
    first = resolve_model("first", options[0])
    first.replace_settings(calibration={"threshold": 0.9}).save(first.directory)
    train(
        *options,
        "--base",
        "first",
        *SHORT_RUN,
        "--learning-rate",
        0,
        "--seed",
        1,
        output_directory="unchanged",
    )
    train(*options, "--base", "first", *SHORT_RUN, output_directory="moved")
    assert read_weights("unchanged") == read_weights("first") != read_weights("moved")
    moved = resolve_model("moved", options[0])
    assert (moved.base, moved.settings) == (first.base, first.settings)


def test_a_checkpoint_does_not_resume_on_another_trained_model(cli, train, interrupt, tiny):
    options = ("nli", "--pairs", "pairs.jsonl", "--epochs", 1, "--batch-size", 4)
    for seed in (0, 1):
        train(*options, "--base", tiny(), "--seed", seed, output_directory=f"seed{seed}")
    interrupt(*options, "--base", "seed0")
    assert "other data or options" in cli("train", *options, "--base", "seed1", "--out", "out").err
