import pytest

from incharacter.conversations.conversation import Conversation
from incharacter.conversations.unlogged_replies import append_unlogged_replies
from incharacter.core.dialogue import Dialogue, Persona, Turn, get_speaker_texts


def build_request(replies, message="Next?"):
    turns = [turn for reply in replies for turn in (Turn("partner", message), Turn("bot", reply))]
    return Conversation(1, "", Dialogue(tuple(turns), Persona()), first_new_index=len(turns) - 1)


def list_new_replies(requests):
    return [
        reply
        for c in append_unlogged_replies(requests)
        for reply in get_speaker_texts("bot", c.dialogue.turns[c.first_new_index :])
    ]


@pytest.mark.parametrize(
    "records",
    [["abcd"], ["abc", "abcd"], ["abcd", "abc", "a"], ["ab", "abcd"], ["a", "ab", "bc", "cd"]],
)
def test_each_reply_is_new_once_whichever_requests_are_logged(records):
    assert sorted(list_new_replies(map(build_request, records))) == list("abcd")


@pytest.mark.parametrize(("reply", "expected_count"), [("No.", 2), ("A long reply. " * 9, 1)])
def test_only_a_short_reply_is_identified_with_its_message(reply, expected_count):
    requests = [build_request([reply], "Cats?"), build_request([reply, "Bye."], "Dogs?")]
    assert list_new_replies(requests).count(reply) == expected_count
