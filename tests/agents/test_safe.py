import re

import pytest

from incharacter.agents.safe import choose_safe_reply
from incharacter.core.messages import parse_history


@pytest.mark.parametrize("message", ["Why is that?", "I went out.", "", "🙂", "\ud83d"])
def test_safe_replies_vary_and_have_no_first_person_statements(message):
    history = []
    for _ in range(40):
        history += [message, choose_safe_reply(parse_history([*history, message]))]
    replies = history[1::2]
    assert all(len(set(replies[start : start + 8])) == 8 for start in range(32))
    assert not [reply for reply in replies if re.search(r"\b(I|my)\b", reply, re.I)]
    assert replies[0] == choose_safe_reply(parse_history([message]))
