import json
from uuid import uuid4

import pytest

from incharacter.retrieval.bank import load_exchanges

ROLES = [{"role": r, "content": c} for r, c in [("user", "a"), ("assistant", "b"), ("user", "c")]]
BOT_ONLY, BOTH = [("a", "b")], [("a", "b"), ("b", "c")]


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("d.jsonl", json.dumps({"messages": ROLES}), [], BOT_ONLY),
        ("d.jsonl", json.dumps({"messages": ROLES}), ["--both-speakers"], BOTH),
        ("d.jsonl", json.dumps({"turns": ["a", "b", "c"]}), [], BOTH),
        ("d.csv", "speaker,text\ncustomer,a\nagent,b\nagent,c\ncustomer,d\n", [], [("a", "b c")]),
        (
            "d.csv",
            "id,role,text\n7,user,a\n8,user,c\n7,bot,b\n8,bot,d\n",
            [],
            [("a", "b"), ("c", "d")],
        ),
        ("d.csv", "id,role,text\n1,user,a\n2,bot,b\n", [], BOT_ONLY),
        ("d.csv", "message,reply\na,<think>hm</think>b\n", [], BOT_ONLY),
        ("d.txt", "1 your persona: p\n2 a\tb\n3 c\td\n", [], [*BOTH, ("c", "d")]),
    ],
)
def test_exchanges_are_extracted_from_each_format(cli, tmp_path, name, content, options, expected):
    (tmp_path / name).write_text(content)
    assert cli("index", name, "--out", "bank", *options).code == 0
    assert load_exchanges(tmp_path / "bank") == expected


def test_a_bank_of_one_exchange_is_ready_for_chat(cli, tmp_path):
    (tmp_path / "d.csv").write_text("message,reply\n" + "When do you open?,We open at nine.\n" * 3)
    indexed = cli("index", "d.csv", "--out", "bank")
    assert indexed.out == "Saved 1 exchange in bank (duplicates dropped: 2).\n"
    chat = cli("chat", "--bank", "bank", stdin="When do you open?\n/why\n")
    assert "We open at nine." in chat.out
    assert "Encoding" not in chat.err


def test_replacing_a_bank_requires_overwrite(cli, tmp_path):
    def run_index(reply, *options):
        row = json.dumps({"message": "a", "reply": reply})
        return cli("index", "-", "--out", ".", *options, stdin=row)

    (tmp_path / "notes.txt").write_text("mine")
    assert run_index("b").code == 0
    assert "--overwrite" in run_index("c").err
    assert "no exchange" in run_index(" ", "--overwrite").err
    assert load_exchanges(tmp_path) == BOT_ONLY
    assert run_index("c", "--overwrite").code == 0
    assert load_exchanges(tmp_path) == [("a", "c")]
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_empty_input_creates_no_bank(cli, tmp_path):
    (tmp_path / "empty.jsonl").touch()
    code, _, err = cli("index", "empty.jsonl", "--out", "bank")
    assert code == 2
    assert "empty.jsonl: found no exchange" in err
    assert not (tmp_path / "bank").exists()


def test_add_encodes_only_new_exchanges(cli, tmp_path):
    (tmp_path / "a.csv").write_text(f"message,reply\nCode {uuid4()}?,It is {uuid4()}.\nHi,Hello.\n")
    (tmp_path / "b.csv").write_text("message,reply\nHi,Hello.\nWhat time is lunch?,At noon.\n")
    assert cli("index", "a.csv", "--out", "bank", "--add").code == 0
    added = cli("index", "b.csv", "--out", "bank", "--add")
    assert "Saved 3 exchanges" in added.out
    assert added.err.count("Encoding") == added.err.count("Encoding 1 lines") == 3
    chat = cli("chat", "--bank", "bank", "--json", stdin="What time is lunch?\n")
    assert (chat.rows[0]["reply"], "Encoding" in chat.err) == ("At noon.", False)


def test_killed_build_resumes_with_the_same_command(cli, start, loaded_agent, tmp_path):
    rows = [f"Is order {uuid4()} ready?,Order {number} left today." for number in range(300)]
    (tmp_path / "d.csv").write_text("\n".join(["message,reply", *rows, "Lunch?,At noon."]))
    command = ("index", tmp_path / "d.csv", "--out", tmp_path / "bank")
    process = start(*command)
    assert b"Encoding" in process.stderr.readline()
    process.kill()
    assert process.wait() != 0
    (tmp_path / "bank" / "bank.json").unlink()  # as if it had been killed a moment earlier
    assert cli(*command).code == 0
    chat = cli("chat", "--bank", "bank", "--json", stdin="Lunch?\n")
    assert (chat.rows[0]["reply"], "Encoding" in chat.err) == ("At noon.", False)
