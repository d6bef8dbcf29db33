"""A reply or a persona is either read or reported as an error."""

import json
from pathlib import Path

import pyarrow
import pytest
from pyarrow import parquet

from incharacter.conversations.reader import UnreadRestError, read_conversations
from incharacter.core.dialogue import get_speaker_texts

FACT, OTHER_FACT, REPLY = "I have a dog.", "I have a cat.", "I have no pets."
SYSTEM = {"role": "system", "content": FACT}
USER = {"role": "user", "content": "Pets?"}
ASSISTANT = {"role": "assistant", "content": REPLY}
SPAN = {"gen_ai.input.messages": [SYSTEM, USER], "gen_ai.output.messages": [ASSISTANT]}
GENERATION = {"traceId": "t", "type": "GENERATION", "input": [SYSTEM, USER], "output": REPLY}
GENERATIONS = [GENERATION | {"output": None}, GENERATION]
SPANS = [{"attributes": SPAN | {"gen_ai.output.messages": None}}, {"attributes": SPAN}]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_rows(*rows):
    """Return each new reply of `rows` with its persona's facts, and the error messages."""
    path, errors = Path("log.jsonl"), []
    path.write_text("\n".join(map(json.dumps, rows)))
    replies = [
        (reply, *c.dialogue.persona.facts)
        for c in read_conversations(path, errors.append)
        for reply in get_speaker_texts("bot", c.dialogue.turns[c.first_new_index :])
    ]
    return replies, list(map(str, errors))


@pytest.mark.parametrize(
    "row",
    [
        {"system_prompt": FACT, "messages": [USER, ASSISTANT]},
        {"systemPrompt": FACT, "chat_id": 1, "message": "Pets?", "reply": REPLY},
        {"system": FACT, "request": {"messages": [USER]}, "response": REPLY},
        {"messages": [SYSTEM, USER], "completion": REPLY},
        {"persona": "mira_v2", "messages": [SYSTEM, USER, ASSISTANT]},
        {"persona": "Mira Holt", "messages": [SYSTEM, USER, ASSISTANT]},
    ],
)
def test_reply_is_read_with_its_system_prompt(row):
    assert read_rows(row) == ([(REPLY, FACT)], [])


def test_prompt_beside_a_history_is_the_latest_message():
    row = {"history": ["Pets?", REPLY], "prompt": "Why?", "response": "Allergies."}
    assert read_rows(row) == ([(REPLY,), ("Allergies.",)], [])


@pytest.mark.parametrize("field", ["persona", "system"])
@pytest.mark.parametrize("row", [{"message": "Pets?", "reply": REPLY}, ASSISTANT])
def test_changed_persona_applies_to_the_later_rows(field, row):
    rows = [row | {"chat_id": 1, field: fact} for fact in (OTHER_FACT, FACT)]
    assert read_rows(*rows) == ([(REPLY, OTHER_FACT), (REPLY, FACT)], [])


@pytest.mark.parametrize("role", ["sytem", "asistant"])
def test_misspelt_role_is_an_error(role):
    replies, (error,) = read_rows({"messages": [SYSTEM | {"role": role}, USER, ASSISTANT]})
    assert not replies
    assert repr(role) in error


@pytest.mark.parametrize(
    "path", ["my cards/Mira Holt.json", "cards/mira", r"C:\cards\Mira Holt.png", "log.jsonl"]
)
def test_path_of_no_persona_file_is_an_error(path):
    replies, (error,) = read_rows({"persona": path, "messages": [USER, ASSISTANT]})
    assert not replies
    assert "persona file" in error


@pytest.mark.parametrize(
    "record",
    [
        {"data": GENERATIONS},
        {"timestamp": "t", "observations": GENERATIONS},
        {"resourceSpans": [{"scopeSpans": [{"spans": SPANS}]}]},
    ],
)
def test_unreadable_call_does_not_lose_the_other_calls_of_its_record(record):
    replies, (error,) = read_rows(record)
    assert replies == [(REPLY, FACT)]
    assert error.startswith("log.jsonl, line 1: ")


def test_parquet_file_is_refused_by_name():
    parquet.write_table(pyarrow.table({"reply": [REPLY]}), "findings.parquet")
    with pytest.raises(UnreadRestError, match="Parquet"):
        list(read_conversations(Path("findings.parquet")))
