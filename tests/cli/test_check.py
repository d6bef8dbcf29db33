import json

import pytest

DOGS = {"persona": ["I have two dogs."], "history": ["Any pets?"], "reply": "I have no pets."}
SPANISH = DOGS | {"reply": "No tengo ninguna mascota en mi casa."}
SYSTEM = {"role": "system", "content": "You have two dogs."}
TEA = {"persona": ["I love tea."], "reply": "I love tea."}


def format_rows(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_rows_keep_their_fields_and_gain_the_checkers_verdict(cli, checker, tmp_path):
    (tmp_path / "rows.jsonl").write_text(format_rows(DOGS | {"id": 7}, TEA))
    result = cli("check", "--input", "rows.jsonl")
    flagged_row, passed_row = result.rows
    assert result.code == 0
    assert flagged_row == DOGS | {
        "id": 7,
        "status": "contradiction",
        "reason": None,
        "contradiction": pytest.approx(checker.check(**DOGS).contradiction, abs=0.05),
        "flagged": True,
        "evidence": "I have two dogs.",
        "sentence": "I have no pets.",
    }
    assert (passed_row["flagged"], passed_row["evidence"], passed_row["sentence"]) == (
        False,
        None,
        None,
    )


@pytest.mark.parametrize(
    ("row", "code"), [(DOGS, 1), (SPANISH, 1), (TEA, 0), ({"reply": "Hi!"}, 0)]
)
def test_strict_exits_with_one_on_a_flagged_or_skipped_row(cli, row, code):
    assert cli("check", "--input", "-", "--strict", stdin=format_rows(row)).code == code


def test_the_persona_option_serves_only_rows_without_one(cli, tmp_path):
    (tmp_path / "me.txt").write_text("I have two dogs.\n")
    rows = format_rows({"reply": "I have no pets."}, {"reply": "I have no pets.", "persona": []})
    result = cli("check", "--input", "-", "--persona", "me.txt", stdin=rows)
    assert [row["evidence"] for row in result.rows] == ["I have two dogs.", None]
    assert "1 unchecked: there is no persona" in result.err


@pytest.mark.parametrize(
    "row",
    [
        {"persona": "dogs.txt", "message": "Any pets?", "reply": "I have no pets."},
        {"persona": "nora", "reply": "I have no pets."},
        {"system": "You have two dogs.", "reply": "I have no pets."},
        {"messages": [SYSTEM], "reply": "I have no pets."},
        {"history": [SYSTEM], "reply": "I have no pets."},
        {"messages": [SYSTEM, {"role": "assistant", "content": "I have no pets."}]},
    ],
)
def test_a_row_gives_its_persona_in_any_field(cli, tmp_path, row):
    (tmp_path / "dogs.txt").write_text("I have two dogs.")
    (result,) = cli("check", "--input", "-", stdin=format_rows(row)).rows
    assert "two dogs" in result["evidence"]
    assert result.items() >= row.items()


def test_the_persona_option_applies_beside_a_system_message(cli, tmp_path):
    (tmp_path / "me.txt").write_text("I live in Oslo.")
    replies = ("I have no pets.", "I live in Paris.")
    rows = format_rows(*({"messages": [SYSTEM], "reply": reply} for reply in replies))
    result = cli("check", "--input", "-", "--persona", "me.txt", stdin=rows)
    assert [row["evidence"] for row in result.rows] == ["You have two dogs.", "I live in Oslo."]


def test_the_earlier_replies_of_messages_are_reported_as_not_checked(cli):
    row = {"messages": [{"role": "assistant", "content": text} for text in ("Hi.", "Bye.")]}
    result = cli("check", "--input", "-", stdin=format_rows(row))
    assert len(result.rows) == 1
    assert "checks the 1 earlier" in result.err


def test_rows_before_a_bad_one_are_written_in_order(cli):
    rows = [TEA | {"id": n} for n in range(70)]
    result = cli("check", "--input", "-", stdin=format_rows(*rows, {"persona": []}, TEA))
    assert [row["id"] for row in result.rows] == list(range(70))
    assert result.code == 2
    assert result.err == 'error: standard input, line 71: the field "reply" is missing\n'


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["check", "--input", "absent.jsonl"], "absent.jsonl"),
        (["check", "--input", "-"], "line 1: not valid JSON"),
        (["check", "--input", "-", "--persona", "absent.txt"], "absent.txt"),
        (["check", "--input", "-", "--persona", "-"], "can't both"),
        (["rank", "--input", "-"], "line 1: not valid JSON"),
        (["chat", "--persona", "absent.txt"], "absent.txt"),
        (["chat", "--bank", "absent"], "absent is not a bank"),
        (["chat"], "no model in ./nothing"),
    ],
)
def test_bad_input_is_reported_before_a_model_is_looked_for(cli, arguments, expected):
    code, out, err = cli(*arguments, "--nli", "./nothing", stdin="{oops\n")
    assert (code, out) == (2, "")
    assert expected in err
    assert err.count("\n") == 1


def test_a_persona_alone_shows_its_facts_and_their_contradictions(cli, tmp_path):
    (tmp_path / "p.txt").write_text("You have two dogs.\nYou are a nurse.\nYou have no pets.")
    ran = cli("check", "--persona", "p.txt", "--strict")
    assert [(row["claim"], row["evidence"]) for row in ran.rows] == [
        ("I have two dogs.", None),
        ("I am a nurse.", None),
        ("I have no pets.", "You have two dogs."),
    ]
    assert ran.code == 1


def test_a_persona_alone_lists_what_was_left_out(cli, tmp_path):
    (tmp_path / "p.txt").write_text("You are Mira.\nTags: cosy\nUser: I am a pilot.")
    result = cli("check", "--persona", "p.txt")
    assert [row["fact"] for row in result.rows] == ["You are Mira."]
    assert "Left out (metadata): Tags: cosy" in result.err
    assert "Left out (the user's text): User: I am a pilot." in result.err


def test_an_audit_that_could_not_read_its_replies_fails_its_gate(cli, tmp_path):
    (tmp_path / "log.jsonl").write_text(format_rows(SPANISH))
    result = cli("audit", "log.jsonl", "--max-rate", "0.5")
    assert (result.code, result.rows[0]["status"]) == (1, "unchecked")
    assert "language (es)" in result.rows[0]["reason"]
