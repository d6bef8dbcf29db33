import socket

import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--host", "0.0.0.0"], "INCHARACTER_API_KEY"),
        (["--upstream", "localhost:1/v1"], "base URL"),
        (["--allow-origin", "*"], "INCHARACTER_API_KEY"),
        (["--allow-origin", "example.com/chat"], "https://example.com"),
    ],
)
def test_unsafe_or_invalid_options_are_rejected(cli, monkeypatch, arguments, message):
    monkeypatch.delenv("INCHARACTER_API_KEY", raising=False)
    result = cli("serve", *arguments)
    assert result.code == 2 and message in result.err


def test_port_in_use_is_reported(cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "another --port" in cli("serve", "--port", listener.getsockname()[1]).err
