"""Every command refuses, before any work, an output that would lose a file."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import typer

from incharacter.cli.destinations import OUTPUT_OPTIONS
from incharacter.cli.main import app
from incharacter.cli.train.model_directory import MODEL_FILES, STAGING_DIRECTORY
from incharacter.reporting.html import save_html
from incharacter.reporting.markers import is_report_page, is_saved_plot
from incharacter.reporting.plots import save_plots
from incharacter.reporting.report import Chart, Report
from incharacter.server.guard_service import is_record_file, prepare_record
from incharacter.study.store import Store

STORED_DIRECTORY = Path(__file__).parents[1] / "stored" / "format-1"
INPUT_OPTIONS = {
    *("--input", "--data", "--design", "--glove", "--dialogues", "--pairs", "--contradictions"),
    *("--unlabelled", "--fact-replies", "--compare"),
}
ARGUMENTS = {
    "audit": ["log.jsonl"],
    "index": ["log.jsonl"],
    "data build-dnli": ["log.jsonl"],
    "study report": ["study"],
    "study export": ["study"],
}
FILE_IN_OUTPUT_DIRECTORY = {
    "index": "exchanges.jsonl",
    "data build-dnli": "dialogue_nli/dialogue_nli_dev.jsonl",
    "study export": "chats.jsonl",
    "study report": "persona.png",
    "bench": "speedups.pdf",
    "eval chat": "chat.svg",
    "eval checker": "roc-cases.png",
    "eval coherence": "pearson.png",
    "eval consistency": "hits-at-1.png",
    "eval fallback": "auc.png",
    "eval guard": "shares.png",
    "eval mutual": "by-turns.png",
    "eval nli": "confusion-1.png",
    "eval ranking": "hits.png",
}


def iter_options(command, name=""):
    for subname, subcommand in getattr(command, "commands", {}).items():
        yield from iter_options(subcommand, f"{name} {subname}".strip())
    yield from ((name, p) for p in command.params if p.opts[0].startswith("--"))


OPTIONS = list(iter_options(typer.main.get_command(app)))
OUTPUTS = [(name, p.opts[0], p.metavar) for name, p in OPTIONS if p.opts[0] in OUTPUT_OPTIONS]


def read_tree(directory=Path()):
    paths = (path for path in directory.rglob("*") if path.is_file() and path.name != ".stdin")
    return {path: path.read_bytes() for path in paths}


def write_file(name, text="my notes\n"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.fixture
def study(cli):
    """A copy of a study that has raters, in the directory `study`."""
    shutil.copytree(STORED_DIRECTORY / "study", "study")
    write_file("study/secret.txt")


def update_study(directory, statement):
    with closing(sqlite3.connect(f"{directory}/study.db")) as db, db:
        db.execute(statement)


def test_every_path_option_is_a_known_input_or_output():
    path_options = {p.opts[0] for _, p in OPTIONS if "Path" in str(p.type_descriptor.annotation)}
    assert path_options - INPUT_OPTIONS == set(OUTPUT_OPTIONS)


@pytest.mark.parametrize(("command", "option", "metavar"), OUTPUTS)
def test_every_output_option_refuses_to_lose_a_file(cli, study, command, option, metavar):
    output_name = file_name = "mine.jsonl"
    if metavar != "FILE":
        output_name = "mine"
        file_name = f"mine/{FILE_IN_OUTPUT_DIRECTORY.get(command, 'adapter_config.json')}"
    write_file(file_name)
    write_file("log.jsonl", '{"messages": []}\n')
    files = read_tree()
    arguments = [*command.split(), *ARGUMENTS.get(command, []), option]

    result = cli(*arguments, output_name)
    assert (result.code, result.out) == (2, "")
    assert re.fullmatch(rf"error: {file_name} .*--overwrite\.\n", result.err)

    result = cli(*arguments, f"log.jsonl/{output_name}", "--overwrite")
    assert "can't write" in result.err

    # The same file becomes an input, by another name.
    option_names = {p.opts[0] for name, p in OPTIONS if name == command}
    if command in ARGUMENTS:
        input_name = "study/secret.txt" if "study" in command else "log.jsonl"
        input_arguments = []
    else:
        input_name = "model/config.json"
        input_option = min(option_names & {"--base", "--data", "--nli"})
        input_arguments = [input_option, "model"]
    assert read_tree() == files
    write_file("model/config.json")
    Path(input_name).unlink()
    Path(input_name).hardlink_to(file_name)
    result = cli(*arguments, output_name, "--overwrite", *input_arguments)
    assert f"{file_name} is an input" in result.err
    assert Path(file_name).read_text() == "my notes\n"


@pytest.mark.parametrize(
    ("arguments", "file_name"),
    [
        ("study report study", "study/report.html"),
        ("study report study", "study/report.json"),
        ("study report study", "study/report.csv"),
        ("study export study", "study/export/raters.csv"),
        ("study create new", "new/secret.txt"),
        ("data build-dnli log.jsonl --out mine --force", "mine/build.json"),
        ("data build-dnli log.jsonl --out mine --force --pairs-only", "mine"),
        ("data fetch dnli --data . --force --url file:absent", "dialogue_nli/release/notes.txt"),
    ],
)
def test_derived_outputs_are_protected(cli, study, arguments, file_name):
    write_file(file_name)
    files = read_tree()
    assert re.fullmatch(rf"error: {file_name} .*--overwrite\.\n", cli(*arguments.split()).err)
    assert read_tree() == files


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--html study/study.db", "is an input"),
        ("--html study/report.json", "two outputs"),
        ("--html plots/persona.svg --plots plots", "two outputs"),
        ("--html plots --plots plots", "two outputs"),
    ],
)
def test_a_report_never_replaces_its_study_or_itself(cli, study, arguments, message):
    assert message in cli("study", "report", "study", "--overwrite", *arguments.split()).err


def test_an_export_replaces_only_the_same_study(cli, study):
    assert cli("study", "export", "study", "--out", "out", "--worker-ids").code == 0
    assert {path.stat().st_mode & 0o777 for path in Path("out").iterdir()} == {0o600}
    shutil.copytree("study", "other")
    update_study("other", "UPDATE tasks SET persona_score = persona_score % 5 + 1")
    assert "not from this study" in cli("study", "export", "other", "--out", "out").err
    update_study("study", "UPDATE raters SET passed_quiz = 0, code = 'new'")
    update_study("study", "INSERT INTO raters (token, platform, joined) VALUES ('t', 'direct', 0)")
    assert cli("study", "export", "study", "--out", "out").code == 0
    assert cli("study", "export", "other", "--out", "out", "--overwrite").code == 0


def test_a_study_is_replaced_only_before_a_rater_joins(cli, study):
    files = read_tree()
    assert "never replaced" in cli("study", "create", "study", "--overwrite").err
    assert read_tree() == files
    assert cli("study", "create", "new").code == 0
    assert "already holds a study" in cli("study", "create", "new").err
    write_file("new/study.toml", 'title = "Second"')
    assert cli("study", "create", "new", "--overwrite").code == 0
    store = Store(Path("new"))
    assert store.design.title == "Second"
    with store.begin_transaction() as db:
        assert db.execute("PRAGMA fullfsync").fetchone()[0] == 1


def test_a_model_is_replaced_only_by_a_complete_one(cli, monkeypatch):
    def train_model(classifier, kind, corpus, job, *_):
        write_file(job.output_directory / "adapter_model.safetensors", "new")
        if job.schedule.seed:
            raise MemoryError
        write_file(job.output_directory / "model.json", "new")

    monkeypatch.setattr("incharacter.cli.train.shared.ClassifierOptions.train_model", train_model)
    write_file("pairs.jsonl", '{"premise": "a", "hypothesis": "b", "label": "neutral"}\n')
    old_names = ("adapter_model.safetensors", "model.json", "network.safetensors", "notes.txt")
    for name in old_names:
        write_file(f"out/{name}", "old")
    arguments = ("train", "nli", "--pairs", "pairs.jsonl", "--out", "out", "--overwrite")
    assert "out of memory" in cli(*arguments, "--seed", 1).err
    assert {Path("out", name).read_text() for name in old_names} == {"old"}
    assert cli(*arguments).err == "Done. Use it with --nli out\n"
    assert {path.name: content for path, content in read_tree(Path("out")).items()} == {
        "adapter_model.safetensors": b"new",
        "model.json": b"new",
        "notes.txt": b"old",
    }
    assert not Path("out", STAGING_DIRECTORY).exists()


def test_model_files_include_those_of_every_recipe():
    from incharacter.agents import memory_network
    from incharacter.nli import recurrent, word_vectors
    from incharacter.training import choices, loop

    names = {
        value
        for module in (memory_network, recurrent, word_vectors, choices, loop)
        for name, value in vars(module).items()
        if name.endswith("_FILE")
    }
    assert {"checkpoint.safetensors", "words.json"} <= names <= set(MODEL_FILES)


def test_pages_and_plots_are_recognized_only_by_their_command(tmp_path):
    save_html(Report("Guard", {}), page_path := tmp_path / "page", "eval guard")
    unmarked_path = tmp_path / "unmarked"
    unmarked_path.write_text(re.sub('<meta name="generator".*', "", page_path.read_text()))
    for path in (page_path, unmarked_path):
        assert is_report_page(path, "eval guard")
        assert not is_report_page(path, "eval chat")
    save_plots([Chart("shares", "", ["a"], {"": [1.0]})], tmp_path, "eval guard")
    for path in (tmp_path / f"shares.{suffix}" for suffix in ("pdf", "svg", "png")):
        assert is_saved_plot(path, "eval guard")
        assert not is_saved_plot(path, "eval chat")


@pytest.mark.parametrize("salt", ["incharacter", "another program"])
def test_unmarked_plots_are_recognized_by_their_salt(tmp_path, salt):
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"svg.hashsalt": salt}):
        (figure := Figure()).subplots()
        for path in (tmp_path / f"shares.{suffix}" for suffix in ("svg", "pdf", "png")):
            figure.savefig(path)
            assert is_saved_plot(path, "eval guard") == (salt == "incharacter")


def test_a_record_is_kept_and_another_file_is_emptied(tmp_path):
    row = json.dumps({"time": 0, "outcome": "flagged", "reply": "Hi.", "evidence": None})
    for content, expected in ((row, row), ('{"reply": "Hi."}', "")):
        (path := tmp_path / "record").write_text(content)
        assert is_record_file(path) == bool(expected)
        prepare_record(path)
        assert path.read_text() == expected
