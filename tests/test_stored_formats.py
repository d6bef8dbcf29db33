"""Files that a release wrote. Never regenerate them: add a directory for each new format."""

import shutil
from pathlib import Path

import pytest

from incharacter import Checker, InputError
from incharacter.conversations.reader import read_dialogues
from incharacter.retrieval.bank import load_exchanges
from incharacter.study.results import Results
from incharacter.study.store import Store


@pytest.fixture(params=sorted((Path(__file__).parent / "stored").iterdir()), ids=lambda p: p.name)
def stored_directory(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_stored_study_loads_with_all_ratings_and_chats(stored_directory):
    results = Results.read(Store(stored_directory / "study"))
    assert {(r.system, r.persona_score, r.marks) for r in results.included_ratings} == {
        (system, 4, ((True, False),)) for system in ("plain", "reranked")
    }
    assert [d for _, d in results.chats.values()] == list(
        read_dialogues(stored_directory / "chats.jsonl")
    )


def test_stored_bank_and_saved_chat_load(stored_directory):
    (chat,) = read_dialogues(stored_directory / "chat.json")
    assert load_exchanges(stored_directory / "bank") == [tuple(turn.text for turn in chat.turns)]
    assert chat.persona.facts == ("I have two dogs.",)


def test_stored_trained_model_loads(stored_directory):
    checker = Checker.load(stored_directory / "model")
    verdicts = [
        checker.check(reply, ["I have dogs"]) for reply in ("I have no dogs", "I have dogs")
    ]
    assert [verdict.flagged for verdict in verdicts] == [True, False]


def test_saved_chat_with_a_newer_format_is_rejected(tmp_path):
    (path := tmp_path / "chat.json").write_text('{"format": 2, "persona": [], "messages": []}')
    with pytest.raises(InputError, match="Upgrade"):
        list(read_dialogues(path))
