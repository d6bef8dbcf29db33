import csv
import json
import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest

from incharacter.study.platforms import Arrival
from incharacter.study.raters import Mark, Raters
from incharacter.study.store import Store


def submit_ratings(directory, rater_count=4, inattentive=()):
    study = Raters(Store(Path(directory)))
    for rater_index in range(rater_count):
        token = study.add_rater(Arrival("prolific", f"WORKER{rater_index}", "s"), str(rater_index))
        study.save_quiz_result(study.read_progress(token).rater_id, True)
        while (progress := study.read_progress(token)).task:
            contradicts = progress.task.system == "plain"
            if progress.stage == "chat":
                reply = "I have no dogs." if contradicts else "<b>Two</b> dogs."
                study.add_exchange(
                    progress.rater_id, progress.task, '=HYPERLINK("x") Any pets?', reply
                )
            else:
                attention_answer = (
                    0 if rater_index in inattentive else progress.task.attention_answer
                )
                study.save_rating(
                    progress.rater_id,
                    progress.task,
                    4 - 2 * contradicts + rater_index % 2,
                    [Mark(not contradicts, contradicts)],
                    attention_answer,
                )


def read_csv_rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture
def rated_study(cli):
    Path("plans").mkdir()
    Path("plans/me.txt").write_text("I have two dogs.")
    Path("plans/d.toml").write_text('\ufeffturns = 1\r\npersonas = ["me.txt"]\r\n')
    assert cli("study", "create", "s", "--design", "plans/d.toml").code == 0
    Path("plans/me.txt").unlink()
    submit_ratings("s", inattentive=[3])


def test_report_has_mean_ratings_and_lists_excluded_raters(cli, rated_study):
    (status,) = cli("study", "status", "s", "--json").rows
    assert status["systems"]["plain"] == {"rated": 3, "in_progress": 0, "wanted": 100}
    tables = cli("study", "report", "s", "--json").rows[0]["tables"]
    means = {r["system"]: (r["persona"]["value"], r["contradicts"]["value"]) for r in tables["raw"]}
    assert means == {"reranked": (pytest.approx(13 / 3), 0), "plain": (pytest.approx(7 / 3), 1)}
    assert tables["differences"][0]["difference"]["value"] == pytest.approx(2)
    assert tables["excluded"] == [{"rater": "rater-0004", "reason": "failed an attention check"}]
    assert [row["agreement"] for row in tables["checker"]] == [1, 1]
    assert json.loads(Path("s/report.json").read_text())["tables"] == tables
    assert {"raw", "corrected", "excluded"} <= {
        row["table"] for row in read_csv_rows("s/report.csv")
    }
    assert Path("s/report.html").read_text().count("<img") == 3


def test_export_uses_pseudonyms_and_escapes_formulas(cli, rated_study):
    assert cli("study", "export", "s").code == 0
    assert not any("WORKER" in path.read_text() for path in Path("s/export").iterdir())
    assert {row["message"][:2] for row in read_csv_rows("s/export/ratings.csv")} == {"'="}
    cli("study", "export", "s", "--worker-ids", "--out", "pay")
    assert [row["worker"] for row in read_csv_rows("pay/raters.csv")] == [
        f"WORKER{n}" for n in range(4)
    ]


def test_exported_chats_are_rated_again_by_several_raters(cli, rated_study):
    cli("study", "export", "s")
    Path("again").mkdir()
    Path("again/study.toml").write_text('transcripts = ["../s/export/chats.jsonl"]')
    assert cli("study", "create", "again").code == 0
    submit_ratings("again")
    (report,) = cli("study", "report", "again", "--json").rows
    alphas = {
        row["measure"]: row["Krippendorff's alpha"] for row in report["tables"]["reliability"]
    }
    assert (report["complete"], report["ratings"], alphas["contradicts"]) == (True, 6, 1)


def test_abandoned_and_excluded_chats_are_exported_but_not_rated_again(cli):
    Path("d.toml").write_text("turns = 2\nchats_per_rater = 1")
    cli("study", "create", "s", "--design", "d.toml")
    study = Raters(Store(Path("s")))
    token = study.add_rater(Arrival("prolific", "LEAVER", "s"), "leaver")
    study.save_quiz_result(study.read_progress(token).rater_id, True)
    study.add_exchange(
        (progress := study.read_progress(token)).rater_id, progress.task, "Hi", "Hello."
    )
    cli("study", "export", "s")
    (chat,) = map(json.loads, Path("s/export/chats.jsonl").read_text().splitlines())
    assert chat["counted"] is False
    Path("two.jsonl").write_text(f"{json.dumps(chat)}\n{json.dumps(chat | {'counted': True})}")
    Path("again.toml").write_text('transcripts = ["two.jsonl"]\nraters_per_transcript = 1')
    assert cli("study", "create", "again", "--design", "again.toml").code == 0
    (status,) = cli("study", "status", "again", "--json").rows
    assert status["systems"][chat["system"]]["wanted"] == 1


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ("trns = 3", "no setting called trns. Is it turns?"),
        ("turns = 0", "turns: Input should be greater"),
        ("\nturns = ", "line 2"),
        ('personas = ["nobody"]', "no persona file"),
        ('[systems.a]\nbank = "nowhere"', "not a bank"),
        ('transcripts = ["x"]\nturns = 2', "turns is for live chats"),
    ],
)
def test_invalid_design_is_rejected_and_creates_no_directory(cli, design, message):
    Path("d.toml").write_text(design)
    result = cli("study", "create", "s", "--design", "d.toml")
    assert (result.code, Path("s").exists()) == (2, False)
    assert message in result.err


def test_create_never_overwrites_and_a_newer_or_corrupt_database_is_rejected(cli):
    assert "holds no study" in cli("study", "status", "s").err
    cli("study", "create", "s")
    assert "already holds a study" in cli("study", "create", "s").err
    assert "no ratings" in cli("study", "report", "s").err
    with closing(sqlite3.connect("s/study.db")) as db:
        db.execute("PRAGMA user_version = 99")
    assert "format 99" in cli("study", "status", "s").err
    Path("s/study.db").write_text("not a database" * 20)
    assert "can't use" in cli("study", "status", "s").err


def test_links_match_each_platform_format(cli):
    _, prolific, _, _, question = cli("study", "links", "https://lab.example").out.splitlines()
    assert prolific.startswith("https://lab.example/?PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID=")
    assert [part.text for part in ElementTree.fromstring(question)] == ["https://lab.example", "0"]
