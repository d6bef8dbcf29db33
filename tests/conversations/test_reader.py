import io
import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from incharacter import InputError
from incharacter.audit.shards import FIELDS
from incharacter.conversations.reader import (
    AmbiguousBotError,
    FindingsFileError,
    UnreadRestError,
    read_conversations,
)
from incharacter.core.dialogue import get_speaker_texts

REGRESSION_LOGS = Path(__file__).parents[1] / "regressions" / "logs"
MESSAGES = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "A"}]
CHAT = json.dumps({"messages": MESSAGES})


def read_replies(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    errors = []
    return [
        get_speaker_texts("bot", c.dialogue.turns) for c in read_conversations(path, errors.append)
    ], errors


@pytest.mark.parametrize(
    ("name", "content", "expected", "error_lines"),
    [
        ("quote.csv", 'role,text\nbot,"A\nuser,x\nbot,B\nbot,"C, D"\n', [["B", "C, D"]], [2]),
        ("ids.csv", "id,role,text\n1,bot,A\n2,bot,B\n1,bot,C\n", [["A", "C"], ["B"]], []),
        ("rows.csv", "id,role,text\n1,bot,A\n2,assistant,B\n", [["A", "B"]], []),
        ("prompts.csv", "role,text\nsystem,x\nbot,A\nsystem,y\nbot,B\n", [["A"], ["B"]], []),
        ("named.csv", "role,message,bot\nuser,Hi,Nora\nassistant,A,Nora\n", [["A"]], []),
        ("stamp.jsonl", f"[12:00] started\n{CHAT}\n{CHAT}\n", [["A"], ["A"]], [1]),
        ("brace.jsonl", f"{{\n{CHAT}\n", [["A"]], [1]),
        ("array.json", f"[\n{CHAT},\n{CHAT}\n]", [["A"], ["A"]], []),
        ("long-id.json", f'[{{"id": {10**22}, {CHAT[1:]}]', [["A"]], []),
        ("title.txt", "My log\nepisode_done:True\ttext:Hi\tlabels:A\n", [["A"]], [1]),
        ("pairs.jsonl", '{"chat_id": 1, "message": "Hi", "reply": "A"}\n' * 2, [["A", "A"]], []),
        ("ids.jsonl", '{"id": 0, "message": "Hi", "reply": "A"}\n' * 2, [["A", "A"]], []),
        (
            "line.json",
            json.dumps([{"chat_id": n, **MESSAGES[1]} for n in (1, 2)]),
            [["A"], ["A"]],
            [],
        ),
        ("plain.tsv", 'message\treply\nHi\t"A" it is\nHi\tB\n', [['"A" it is'], ["B"]], []),
        (
            "rag.jsonl",
            (json.dumps(MESSAGES[1] | {"chat_id": 1, "context": []}) + "\n") * 2,
            [["A", "A"]],
            [],
        ),
        ("twice.csv", "id,role,text\n" + "".join(f"{n},bot,A\n" for n in "12344"), [["A"] * 5], []),
        (
            "array-ids.json",
            json.dumps([{"id": n, "message": "Hi", "reply": "A"} for n in (1, 2)]),
            [["A"], ["A"]],
            [],
        ),
        ("listed.jsonl", '{"id": 2, "message": ["Hi", "A", "Oh"], "reply": "B"}', [["A", "B"]], []),
        (
            "meta.jsonl",
            json.dumps({"messages": MESSAGES, "user": "u1", "bot": "nora"}),
            [["A"]],
            [],
        ),
        (
            "tickets.csv",
            "row_id,ticket_id,message,reply\n1,7,a,A\n2,8,b,B\n3,7,c,C",
            [["A", "C"], ["B"]],
            [],
        ),
        (
            "authors.csv",
            "author_id,role,text\n7,user,a\n8,bot,A\n7,user,b\n8,bot,B",
            [["A", "B"]],
            [],
        ),
        ("wrapped.json", f'{{"messages": [\n{json.dumps(MESSAGES[1])}\n]}}', [["A"]], []),
        ("latin.csv", b"role,text\nbot,\xe9\nbot,B", [["B"]], [2]),
        ("calls.jsonl", json.dumps({"messages": MESSAGES[:1], "response": "B"}), [["B"]], []),
    ],
)
def test_an_irregular_log_gives_its_conversations(tmp_path, name, content, expected, error_lines):
    replies, errors = read_replies(tmp_path / name, content)
    assert replies == expected
    assert [int(str(error).split("line ")[1].split(":")[0]) for error in errors] == error_lines


def test_an_array_that_is_truncated_keeps_its_earlier_items(tmp_path):
    replies, (error,) = read_replies(tmp_path / "cut.json", f"[\n{CHAT},\n{CHAT[:20]}")
    assert replies == [["A"]] and isinstance(error, UnreadRestError)


def test_an_exchange_keeps_its_own_id_and_its_system_prompt(tmp_path):
    (path := tmp_path / "log.csv").write_text(
        "id,system,message,reply\nx,You are a vet.,Hi,A\ny,,Hi,B"
    )
    replies = [(c.id, c.dialogue.persona.facts) for c in read_conversations(path, pytest.fail)]
    assert replies == [("x", ("You are a vet.",)), ("y", ())]


@pytest.mark.parametrize(
    ("name", "bot", "expected"),
    [
        (
            "roles-bot-first.csv",
            "Mira",
            ["Hi! How can I help?", "I have no pets.", "I live in Paris."],
        ),
        ("roles-third.jsonl", "character", ["I have no pets.", "I live in Paris."]),
    ],
)
def test_the_bot_is_not_inferred_from_the_order_of_speakers(name, bot, expected):
    errors = []
    assert not list(read_conversations(REGRESSION_LOGS / name, errors.append))
    assert list(map(type, errors)) == [AmbiguousBotError]
    for options in ({"bot": bot}, {"persona_name": bot}):
        (conversation,) = read_conversations(REGRESSION_LOGS / name, **options)
        assert get_speaker_texts("bot", conversation.dialogue.turns) == expected


def test_an_audits_findings_are_rejected(tmp_path):
    (path := tmp_path / "findings.jsonl").write_text(json.dumps(dict.fromkeys(FIELDS, "x")))
    with pytest.raises(FindingsFileError, match="line 1: this file holds the findings"):
        list(read_conversations(path, pytest.fail))


@pytest.mark.parametrize(
    "content", [CHAT, f"[\n{CHAT}]", "message,reply\nHi,A", "1 Hi\tA", "text:Hi\tlabels:A"]
)
def test_standard_input_is_read_in_any_syntax(monkeypatch, content):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    (conversation,) = read_conversations(Path("-"))
    assert get_speaker_texts("bot", conversation.dialogue.turns) == ["A"]


KEYS = st.sampled_from(
    [
        "messages",
        "role",
        "content",
        "from",
        "value",
        "mes",
        "is_user",
        "name",
        "dialog",
        "context",
        "text",
        "reply",
        "message",
        "persona",
        "personas",
        "system",
        "id",
        "chat_id",
        "conversations",
        "history",
        "extra",
        "speaker",
        "turns",
    ]
)
VALUES = st.recursive(
    st.sampled_from([None, True, 1, "", "user", "assistant", "system", "I am Al."]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.dictionaries(KEYS, VALUES, max_size=4), max_size=3))
def test_no_record_can_hide_the_conversation_after_it(tmp_path, records):
    last = CHAT.replace('"A"', '"the end"')
    replies, errors = read_replies(
        tmp_path / "log.jsonl", "\n".join([*map(json.dumps, records), last])
    )
    assert ["the end"] in replies
    assert all(isinstance(error, InputError) and "line" in str(error) for error in errors)
