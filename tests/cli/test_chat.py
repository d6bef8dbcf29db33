import json
from types import SimpleNamespace

from incharacter import Agent
from incharacter.core import limits
from incharacter.retrieval.source import Proposal


def test_json_answers_every_line_once_and_has_no_commands(cli):
    messages = ["Hi!", "", "/quit", "one\rtwo\u2028three", "🐶🐶", "WHAT?\r", "blah " * 1000, "Bye"]
    result = cli("chat", "--json", stdin="\n".join(messages))
    assert result.code == 0
    assert len(result.rows) == len(messages)
    assert all(row.keys() == {"reply", "fallback", "blocked"} for row in result.rows)
    assert all(row["reply"] for row in result.rows)
    assert result.rows[1]["fallback"] is True


def test_invalid_line_gets_an_error_and_the_chat_continues(cli):
    lines = b"caf\xe9\n" + b"a" * (limits.TEXT_CHARACTERS + 1) + b"\nHello!\n"
    result = cli("chat", "--json", stdin=lines)
    undecodable, too_long, valid = result.rows
    assert "UTF-8" in undecodable["error"]
    assert "limit" in too_long["error"]
    assert valid["reply"]
    assert result.code == 2


def test_blocked_candidate_includes_its_evidence(cli, loaded_agent, monkeypatch):
    contradiction = "I do not have any pets."
    source = SimpleNamespace(propose=lambda *_: [Proposal(contradiction, contradiction, "bank")])
    agent = Agent([source], loaded_agent.ranker, loaded_agent.checker, persona=["I have two dogs."])
    monkeypatch.setattr(Agent, "from_config", lambda *_, **__: agent)
    (row,) = cli("chat", "--json", stdin="Do you have pets?\n").rows
    (blocked,) = row["blocked"]
    assert row["fallback"] is True
    assert (blocked["text"], blocked["evidence"]) == (contradiction, "I have two dogs.")
    assert 0 < blocked["contradiction"] <= 1


def test_a_program_can_wait_for_each_reply(start, loaded_agent):
    process = start("chat", "--json")
    for line in (b"Hello!\n", b"\n"):
        process.stdin.write(line)
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["reply"]
    assert process.communicate()[0] == b""
    assert process.returncode == 0
