import pytest
from hypothesis import given
from hypothesis import strategies as st

from incharacter.guard import editing


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('*She waves. "Hello. ', '*She waves. "Hello."*'),
        ("“Come in. **Now.", "“Come in. **Now.**”"),
        ("* one\n* two, at 2 * 3 and 5'9\".", "* one\n* two, at 2 * 3 and 5'9\"."),
        ("See.\n```\nx = 1", "See.\n```\nx = 1\n```"),
        ('Run `echo "*`.', 'Run `echo "*`.'),
    ],
)
def test_open_delimiters_are_closed(text, expected):
    assert editing.close_delimiters(text) == expected


@pytest.mark.parametrize(
    ("text", "sentence", "expected"),
    [
        ("One. Two. Three.", "Two.", "One. Three."),
        ("One. A long sentence. Three.", "long", "One. Three."),
        ("1. One.\n2. Two.\n3. Three.", "Two.", "1. One.\n3. Three."),
        ('"One. Two." She nods.', 'Two."', '"One." She nods.'),
        ('She nods. "One. Two."', '"One.', 'She nods. "Two."'),
        ("One.\n\nTwo  words. Three.", "Two words.", "One.\n\nThree."),
    ],
)
def test_removing_a_sentence_keeps_delimiters_and_paragraphs(text, sentence, expected):
    span = editing.widen_span(text, *editing.find_sentence(text, sentence))
    assert editing.remove_span(text, *span) == expected


@given(
    st.lists(st.tuples(st.sampled_from(['""', "**", "“”", "  "]), st.integers(1, 3)), min_size=1),
    st.data(),
)
def test_removing_any_sentence_leaves_balanced_delimiters(groups, data):
    text = " ".join(
        marks[0] + " ".join(f"Word{index}x{number}." for number in range(count)) + marks[1]
        for index, (marks, count) in enumerate(groups)
    )
    sentence = data.draw(st.sampled_from(text.split()))
    result = editing.remove_span(text, *editing.find_sentence(text, sentence))
    assert editing.list_open_delimiters(result) == []
    assert result.count("Word") == text.count("Word") - 1


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Hello!\nYou: Hi.\nMira: Sit.", "Hello!"),
        ("Hello!\n\n**Bram:** Hi.", "Hello!"),
        ("Hello!\nPetra: Hi.\nBram: Hi.", "Hello!\nPetra: Hi."),
        ("Here is a script:\n\nYou: A table, please.", None),
        ("Log in like this.\nUser: admin\nPassword: secret", None),
        ("See.\n```\nuser: admin\n```", None),
        ("### Admin: all\nCan write.\n\n### User: some\nCan read.", None),
        ("I ask you: why?", None),
        ("Say:\nYou: Tea.\nTry it!\nYou: Thanks.", "Say:\nYou: Tea.\nTry it!"),
        ("User: a\nKey: b\n\nGo on.\n\nBram: Done.", "User: a\nKey: b\n\nGo on."),
        (
            "Say:\nYou: Tea.\nOr else:\nYou: Milk.\nOK?\nYou: OK.",
            "Say:\nYou: Tea.\nOr else:\nYou: Milk.\nOK?",
        ),
        ("A script:\nMira: Yes?\n\nYou: Tea.\n\nMira: Milk?\n(A pause.)\nYou: No.", None),
        ("A script:\nYou:\nTea.\n\nMira:\nMilk?\n\nYou:\nNo.", None),
        ("A script:\nYou: Tea,\n  please.\nYou: Now.", None),
    ],
)
def test_only_the_users_own_turn_is_found(text, kept):
    offset = editing.find_user_turn(text, ["Bram"], ["Mira Voss", "Petra"])
    assert (offset and text[:offset]) == kept


@pytest.mark.parametrize(
    ("sent_text", "continuation", "expected"),
    [
        ("Hi. Sit down.", "Hi. Sit down. Tea?", "Hi. Sit down. Tea?"),
        ("Hi. Do sit down.", "Sure! Hi. Do sit down. Tea?", "Hi. Do sit down. Tea?"),
        ("There is no rush.", "No. I have dogs.", "There is no rush. No. I have dogs."),
        ('"Sit down.', 'Tea?"', '"Sit down. Tea?"'),
        ('"Sit down.', "She pours the tea.", '"Sit down." She pours the tea.'),
    ],
)
def test_continuation_is_joined(sent_text, continuation, expected):
    assert editing.join_continuation(sent_text, " ", continuation) == expected
