import json
import os
import sys

import pexpect
import pytest

from incharacter.personas import DEFAULT_PERSONA, load_builtin_personas, load_persona
from incharacter.retrieval.bank import load_exchanges


@pytest.fixture
def terminal(loaded_agent, tmp_path):
    env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    arguments = ["-m", "incharacter", "chat"]
    with pexpect.spawn(sys.executable, arguments, 120, cwd=tmp_path, env=env) as child:
        child.expect("you>")
        yield child


def read_json(path):
    return json.loads(path.read_text())


def test_lines_can_be_edited_and_recalled(terminal, tmp_path):
    left, up, home = "\x1b[D", "\x1b[A", "\x01"
    for keys in (f"helo{left}l{home}Oh, ", up):
        terminal.send(keys + "\r")
        terminal.expect("bot>")
        terminal.expect("you>")
    terminal.send("/save\r")
    terminal.expect("Saved")
    messages = read_json(tmp_path / "chat-1.json")["messages"]
    assert [message["content"] for message in messages[::2]] == ["Oh, hello"] * 2


@pytest.mark.parametrize("keys", ["half a line\x03", "\x04", "/quit\r"])
def test_exit_keys_return_zero_without_a_traceback(terminal, keys):
    terminal.send(keys)
    terminal.expect(pexpect.EOF)
    assert b"Traceback" not in terminal.before
    assert terminal.wait() == 0


def test_piped_messages_get_bare_replies_until_quit(cli):
    code, out, err = cli("chat", stdin="Hello!\nHow are you?\n/quit\nStill there?\n")
    assert (code, len(out.splitlines())) == (0, 2)
    assert load_persona(DEFAULT_PERSONA).facts[0] in err


def test_invalid_input_does_not_end_the_chat(cli):
    invalid_lines = [b"/wat", b"/why", b"/save", b"/persona absent.txt", b"/persona -", b"caf\xe9"]
    code, out, err = cli("chat", stdin=b"\n".join([*invalid_lines, b"Hello!"]))
    assert (code, err.count("error: "), len(out.splitlines())) == (0, len(invalid_lines), 1)


def test_personas_can_be_listed_and_switched(cli, tmp_path):
    (tmp_path / "my own.txt").write_text("I type [bold]markup[/bold] :smile: and \x1b[2J codes.\n")
    out = cli("chat", stdin='Hi\n/persona list\n/persona "my own.txt"\nHi\n/save\n').out
    assert all(name in out for name in load_builtin_personas())
    assert "[bold]markup[/bold] :smile:" in out
    assert "\x1b" not in out
    chat = read_json(tmp_path / "chat-1.json")
    assert (len(chat["persona"]), len(chat["messages"])) == (1, 2)


def test_a_saved_chat_starts_at_the_reset_and_can_be_indexed(cli, tmp_path):
    reply = cli("chat", stdin="Hi\n/reset\nAny pets?\n/save ours\n").out.splitlines()[2]
    assert read_json(tmp_path / "ours.json") == {
        "format": 1,
        "persona": list(load_persona(DEFAULT_PERSONA).facts),
        "messages": [
            {"role": "user", "content": "Any pets?"},
            {"role": "assistant", "content": reply},
        ],
    }
    cli("index", "ours.json", "--out", "bank")
    assert load_exchanges(tmp_path / "bank") == [("Any pets?", reply)]


def test_saving_never_overwrites(cli, tmp_path):
    (tmp_path / "chat-1.json").write_text("mine")
    err = cli("chat", stdin="Hi\n/save chat-1.json\n/save chat-1.json/x\n/save\n").err
    assert "chat-1.json already exists" in err
    assert "can't write" in err
    assert (tmp_path / "chat-1.json").read_text() == "mine"
    assert read_json(tmp_path / "chat-2.json")["messages"]
