import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from incharacter.conversations.reader import read_conversations, read_dialogues
from incharacter.core.dialogue import get_speaker_texts

ROW_BUILDERS = {
    "request": lambda messages: {"messages": messages[:-1], "response": messages[-1]["content"]},
    "history": lambda messages: {"history": messages[:-1], "reply": messages[-1]["content"]},
    "snapshot": lambda messages: {"messages": messages},
}


def build_messages(replies):
    turns = (turn for reply in replies for turn in (("user", "Next?"), ("assistant", reply)))
    return [{"role": role, "content": text} for role, text in turns]


@pytest.fixture(scope="module")
def read_replies(tmp_path_factory):
    """Return a function that logs `records`, and returns the new replies and the merged chats."""
    path = tmp_path_factory.mktemp("repeats") / "log.jsonl"

    def read_log(records, shape):
        rows = (ROW_BUILDERS[shape](build_messages(replies)) for replies in records)
        path.write_text("\n".join(map(json.dumps, rows)))
        new_turns = [
            turn for c in read_conversations(path) for turn in c.dialogue.turns[c.first_new_index :]
        ]
        chats = ["".join(get_speaker_texts("bot", d.turns)) for d in read_dialogues(path)]
        return "".join(get_speaker_texts("bot", new_turns)), chats

    return read_log


@pytest.mark.parametrize("shape", ROW_BUILDERS)
@pytest.mark.parametrize(
    ("records", "expected_replies", "expected_chats"),
    [
        (["a", "x", "ab", "xy", "abc"], "axbyc", ["abc", "xy"]),
        (["a", "ab", "aB", "aBc"], "abBc", ["ab", "Bc"]),
        (["a", "a", "ab", "ab"], "aabb", ["ab", "ab"]),
    ],
    ids=["interleaved", "regenerated", "identical"],
)
def test_each_reply_is_new_once(read_replies, shape, records, expected_replies, expected_chats):
    assert read_replies(records, shape) == (expected_replies, expected_chats)


@pytest.mark.parametrize("records", [["abc", "ab", "a"], ["a", "ab", "bc"]])
def test_requests_may_be_newest_first_or_have_a_truncated_history(read_replies, records):
    replies, chats = read_replies(records, "request")
    assert (sorted(replies), chats) == (list("abc"), ["abc"])


@pytest.mark.parametrize("shape", ["history", "snapshot"])
def test_whole_chats_with_the_same_start_are_separate(read_replies, shape):
    assert read_replies(["ab", "ab", "ac"], shape) == ("ababac", ["ab", "ab", "ac"])


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.integers(0, 2), st.sampled_from("ab"), st.booleans()), max_size=12),
    st.sampled_from(list(ROW_BUILDERS)),
)
def test_any_sequence_of_requests_gives_each_reply_once(read_replies, events, shape):
    histories, records = ["", "", ""], []
    for chat_index, reply, is_regenerated in events:
        history = histories[chat_index]
        histories[chat_index] = (history[:-1] if is_regenerated else history) + reply
        records.append(histories[chat_index])
    replies, chats = read_replies(records, shape)
    assert replies == "".join(reply for _, reply, _ in events)
    assert Counter("".join(chats)) == Counter(replies)
