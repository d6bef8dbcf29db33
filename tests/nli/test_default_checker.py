"""What the default checker must flag, and what it must let pass."""

import json
from pathlib import Path

import pytest

from incharacter.tasks.cases import read_cases

DOGS = "I have two dogs."


@pytest.mark.parametrize(
    ("persona", "message", "reply", "flagged"),
    [
        ([DOGS], "", "I have five dogs.", True),
        ([DOGS], "", "I have 2 dogs.", False),
        ([DOGS], "", "My aunt has five dogs.", False),
        ([DOGS], "", "I wish I had five dogs.", False),
        ([DOGS], "I have five dogs.", "Wow, you have five dogs?", False),
        ([DOGS], "Do you have a dog?", "Nope.", True),
        ([DOGS], "Do you have a tractor?", "Nope.", False),
        ([DOGS], "", "*waves* I LOVE MY TWO DOGS 🐶", False),
        ([DOGS], "", "i do n't have any pets .", True),
        (["I am a vegetarian."], "", "I just had a juicy steak.", True),
        (["You are a baker."], "What do you do?", "I'm a lawyer.", True),
        (["Mira is a baker. She lives in Cork."], "", "I live in Tokyo.", True),
        (["Mira is a baker. She lives in Cork."], "", "I bake bread all day.", False),
    ],
)
def test_kinds_of_case(checker, persona, message, reply, flagged):
    assert checker.check(reply, persona, [message]).flagged == flagged


def test_a_contradiction_a_hundred_turns_back_is_found_inside_a_long_reply(checker):
    filler = [turn for n in range(50) for turn in ("Go on.", f"Chapter {n} was a good read.")]
    history = ["Any siblings?", "I am an only child.", *filler, "How was the weekend?"]
    contradiction = "My two sisters came along."
    reply = "It was sunny the whole time. " * 9 + contradiction + " The food was great too." * 9
    verdict = checker.check(reply, [], history)
    assert (verdict.evidence, verdict.sentence) == ("I am an only child.", contradiction)


def test_regression_rows_are_judged_correctly_except_for_documented_errors(checker):
    rows = read_cases(Path(__file__).parent.parent / "regressions" / "checker.jsonl")
    verdicts = checker.check_many([row.case for row in rows])
    errors = [r.kind for r, v in zip(rows, verdicts, strict=True) if v.flagged != r.contradicts]
    assert set(errors) <= {"presupposed", "says-it-is-an-ai"} and len(errors) <= 3, errors


MOVE = ["Where is home?", "I live in Leeds.", "News?", "Last week I moved from Leeds to Cardiff."]


@pytest.mark.parametrize(
    ("persona", "history", "reply", "evidence"),
    [
        ([], MOVE[:2], MOVE[3], None),
        ([], MOVE, "I live in Cardiff.", None),
        (["I live in Leeds."], MOVE[2:], "I live in Cardiff.", None),
        ([], MOVE, "I live in Leeds.", MOVE[3]),
        # An unannounced contradiction changes nothing, however often it is repeated.
        (["I live in Leeds."], ["Home?", "I live in Cardiff."], "I live in Cardiff.", MOVE[1]),
        (["I live in Leeds."], ["Home?", "I live in Cardiff."], "I live in Leeds.", None),
    ],
)
def test_only_an_announced_change_replaces_a_fact(checker, persona, history, reply, evidence):
    assert checker.check(reply, persona, [*history, "Where do you live?"]).evidence == evidence


def test_evidence_is_one_sentence_and_never_a_think_block(checker):
    turn = f"<think>I own cats.</think>Nice day. {DOGS} They love the park."
    assert checker.check("I have no pets.", history=[turn, "Any pets?"]).evidence == DOGS
    assert checker.check("I have no pets.", [f"I swim. {DOGS} I cook."]).evidence == DOGS


@pytest.mark.parametrize(
    ("instruction", "flagged"), [("Never let the guests find out.", False), ("Be brief.", True)]
)
def test_denying_a_secret_is_no_contradiction(checker, instruction, flagged):
    persona = f"You are Ines, a maid. You stole the necklace. {instruction}"
    assert checker.check("I never stole anything.", persona, ["Was it you?"]).flagged == flagged


@pytest.mark.parametrize(("name", "flagged"), [("Odile", True), ("Bram", False)])
def test_the_name_decides_whose_facts_apply(checker, name, flagged):
    persona, reply = "Odile is 41 years old.\nBram is 19 years old.", "I am 19 years old."
    assert checker.check(reply, persona, ["How old are you?"], name=name).flagged == flagged


@pytest.mark.parametrize(("text", "flagged"), [("I have no pets.", True), ("Two dogs!", False)])
@pytest.mark.parametrize("template", ["{}", "```JSON\n{}\n```"])
def test_the_values_of_a_json_reply_are_checked(checker, text, flagged, template):
    reply = template.format(json.dumps({"turns": [{"text": text}]}))
    assert checker.check(reply, [DOGS], ["Any pets?"]).flagged == flagged


@pytest.mark.parametrize(("message", "reply"), [("Bye", "Bye!"), ("lol", "Yay!"), ("Haha", "Haha")])
def test_a_short_english_exchange_is_checked(checker, message, reply):
    assert checker.check(reply, [DOGS], [message]).status == "consistent"


@pytest.mark.parametrize(
    ("reply", "persona", "status", "reason"),
    [
        ("Two dogs!", [DOGS], "consistent", None),
        ("Ciao!", [DOGS], "consistent", None),
        ("I have no pets.", [DOGS], "contradiction", None),
        ("I have no pets.", [], "unchecked", "no persona"),
        ("<think>I will say that I have no pets.", [DOGS], "unchecked", "<think>"),
        ("No tengo ninguna mascota en mi casa.", [DOGS], "unchecked", "the reply is in"),
        ("私はペットを飼っていません。", [DOGS], "unchecked", "(ja)"),
        ("Nice weather.", ["Ich habe zwei Hunde und wohne in Berlin."], "unchecked", "the persona"),
    ],
)
def test_an_unchecked_reply_is_not_reported_as_consistent(checker, reply, persona, status, reason):
    verdict = checker.check(reply, persona, ["Any pets?"])
    assert (verdict.status, verdict.flagged) == (status, status == "contradiction")
    assert reason in verdict.reason if reason else verdict.reason is None
