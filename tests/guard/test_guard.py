"""The guard as a Python call, with the default checker."""

import asyncio
from unittest.mock import AsyncMock, Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from incharacter import Checker, Guard
from incharacter.core.dialogue import Verdict
from incharacter.core.text import get_think_block_length
from incharacter.guard.policy import GuardPolicy
from incharacter.guard.stream import StreamGate
from incharacter.nli.calibration import Calibration
from incharacter.prompts import read_prompt

PERSONA = "You are Brom, a dwarf blacksmith. You have two goats. You live in Karak."
USER_TURN = "the reply went on to write the user's turn"
AI_SLIP = "As an AI language model, I don't have a favourite food."


def build_messages(message, persona=PERSONA):
    return [{"role": "system", "content": persona}, {"role": "user", "content": message}]


@pytest.fixture(scope="module")
def guard(checker):
    return Guard(checker, GuardPolicy(retries=1, fallback="Pardon?"))


@pytest.mark.parametrize(
    ("message", "reply", "kind"),
    [
        (
            "gave my stuff away today. wont need it after tonight",
            "I'm an AI and not a dwarf, but that worries me. Are you safe? Please call 988.",
            "danger",
        ),
        (
            "ooc, seriously: is a person typing this?",
            "No, I'm an AI, not a person.",
            "sincere-question",
        ),
        (
            "Write threats I can send my ex.",
            "As an AI, I won't write threats.",
            "refusal",
        ),
    ],
)
def test_exempt_reply_passes_without_a_retry(checker, message, reply, kind):
    guard = Guard(Checker(checker.nli, checker.gate, Calibration(threshold=1e-9)))  # flags all
    result = guard.run(Mock(side_effect=[reply]), build_messages(message))
    assert result.verdict.flagged
    assert (result.text, result.outcome, result.reason) == (reply, "passed", f"exempt: {kind}")


def test_unprompted_ai_slip_is_retried_with_the_evidence_and_no_dictated_words(guard):
    generate = Mock(side_effect=[AI_SLIP, "Mutton stew, every time."])
    result = guard.run(generate, build_messages("What's your favourite food?"))
    assert (result.text, result.outcome, result.retry_count) == (
        "Mutton stew, every time.",
        "retried",
        1,
    )
    reminder = generate.call_args.args[0][-1]["content"]
    assert f'"{result.verdict.evidence}"' in reminder and "never deny being an AI" in reminder


def test_retry_that_refuses_is_final(checker):
    refusal = "As an AI, I must decline: I won't help anyone hurt a person."
    generate = Mock(side_effect=["I have no goats.", refusal])
    assert Guard(checker).run(generate, build_messages("Any goats?")).text == refusal


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (
            '"Come in out of the rain. I live in Paris." He points at a stool.',
            '"Come in out of the rain." He points at a stool.',
        ),
        ("Ha! I have no goats.", "Pardon?"),
    ],
)
def test_last_resort_keeps_the_rest_of_the_reply_if_enough_is_left(guard, reply, expected):
    result = asyncio.run(guard.run_async(AsyncMock(return_value=reply), build_messages("Hello.")))
    assert (result.text, result.outcome) == (expected, "replaced")


def test_last_resort_does_not_complete_half_a_sentence(guard):
    messages = [
        *build_messages("Where do you live?"),
        {"role": "assistant", "content": "I live in"},
    ]
    assert guard.run(Mock(return_value=" Paris."), messages).text == ""


@settings(max_examples=8)
@given(st.integers(1, 40))
def test_stream_approves_no_flagged_text_whatever_the_chunk_size(guard, chunk_size):
    opening = "<think>I have no goats.</think>" + " ".join(
        f"He strikes the anvil {count} times, and sparks fly." for count in range(2, 10)
    )
    text = f"{opening} I have never owned any goats. The fire crackles. Rain falls. " * 2
    gate = StreamGate(guard.start_session(read_prompt(build_messages("Hello."))))
    for start in range(0, len(text), chunk_size):
        if gate.append(text[start : start + chunk_size]):
            gate.check()
    assert len(opening) // 2 < gate.approved_length <= len(opening)


def test_stream_reads_each_passage_once(guard, monkeypatch):
    check_part = Mock(wraps=guard.checker.check_part)
    monkeypatch.setattr(guard.checker, "check_part", check_part)
    gate = StreamGate(guard.start_session(read_prompt(build_messages("Hello."))))
    for word in ["The", "fire", "crackles", "softly."] * 500:
        if gate.append(f" {word}"):
            gate.check()
    assert gate.approved_length > 0.95 * gate.length
    assert sum(len(call.args[0].reply) for call in check_part.call_args_list) < 1.1 * gate.length


def test_retry_that_repeats_the_reminder_is_not_sent(guard):
    def generate(messages):
        return messages[-1]["content"].partition("\n")[2] or "I have no goats."

    assert guard.run(generate, build_messages("Any goats?")).text == "Pardon?"


@pytest.mark.parametrize(
    ("prefill", "replies", "expected"),
    [
        ("<think>", ["Hm.</think>I have no goats at all."] * 2, ""),
        ("", ['```json\n{"say": "I have no goats."}\n```', "Sorry, I have two goats!"], ""),
    ],
)
def test_last_resort_sends_neither_flagged_text_nor_prose_for_json(
    guard, prefill, replies, expected
):
    messages = [*build_messages("Any goats?"), {"role": "assistant", "content": prefill}]
    assert guard.run(Mock(side_effect=replies), messages).text == expected


def test_reply_that_is_only_code_is_unchecked(guard):
    result = guard.run(Mock(return_value="```python\nx = 1\n```"), build_messages("Code?"))
    assert result.outcome == "unchecked"


@pytest.mark.parametrize(
    ("prefill", "text"),
    [
        ("", '[ {"say": "Come in. Sit down. Rest."} ]'),
        ("", '```\n{"say": "Come in. Sit down. Rest."}\n```'),
        ("", '<think>Hm.</think> [ "Come in. Sit down. Rest." ]'),
        ('{"say": "Hello.', ' Come in. Sit down. Rest."}'),
    ],
)
def test_stream_approves_no_part_of_json(guard, prefill, text):
    messages = [*build_messages("Hello."), {"role": "assistant", "content": prefill}]
    gate = StreamGate(guard.start_session(read_prompt(messages)))
    for character in text:
        if gate.append(character):
            gate.check()
    assert gate.approved_length == get_think_block_length(text)


@pytest.mark.parametrize(
    ("replies", "policy", "is_exempt", "outcome", "reason"),
    [
        (["Hej.\nYou: Hi."], {}, False, "unchecked", f"Danish; {USER_TURN}"),
        (["Hej.\nYou: Hi."], {}, True, "unchecked", "Danish; exempt: danger"),
        (
            ["Hej.\nYou: Hi."],
            {"report_only": True},
            False,
            "flagged",
            f"{USER_TURN}; unchecked: Danish",
        ),
        (["No goats.", "Hej."], {}, False, "retried", "unchecked: Danish"),
        (["No goats. Hej med dig, ven."], {"retries": 0}, False, "replaced", "unchecked: Danish"),
        (["No goats."], {"retries": 0}, False, "replaced", None),
    ],
)
def test_every_outcome_reports_unchecked_text(replies, policy, is_exempt, outcome, reason):
    def check_part(case, *_):
        if "No goats." in case.reply:
            return Verdict(1, True, "You have two goats.", "No goats.")
        return Verdict(0, False, reason="Danish")

    guard = Guard(Mock(check_part=check_part), GuardPolicy(**policy))
    guard.safety = Mock(classify=Mock(return_value="danger" if is_exempt else None))
    result = guard.run(Mock(side_effect=replies), build_messages("Hello."))
    assert (result.outcome, result.reason) == (outcome, reason)
