import pytest
from hypothesis import given
from hypothesis import strategies as st

from incharacter.core.text import (
    is_question,
    normalize_text,
    split_passages,
    split_sentences,
    split_words,
    starts_as_json,
)

TEXTS = st.text(max_size=60) | st.text("aI .!?'\n", max_size=60)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("i do n't know . i ' m new", "I don't know. I'm new."),
        ("i don t mind", "I don't mind."),
        ("I LOVE DOGS", "I love dogs."),
        ("It’s  fine", "It's fine."),
        ("do you swim", "Do you swim?"),
        ("Nice 😀", "Nice 😀"),
        (" ", ""),
        ("I can t wait, I won t", "I can't wait, I won't."),
        *((text, text) for text in ("I am a CEO.", "I have ADHD.", "I'm on T-Mobile.")),
        ("I am 5½ feet tall.", "I am 5 1/2 feet tall."),
    ],
)
def test_normalize_text_fixes_spacing_case_and_punctuation(text, expected):
    assert normalize_text(text) == expected


def test_normalize_text_replaces_lone_surrogates():
    assert normalize_text("Half \ud83d").encode() == b"Half?"


def test_titles_initials_and_decimals_end_no_sentence():
    first = "Dr. Lee met J. Smith at 3.5 p.m. today."
    assert split_sentences(f"{first} Really?! Yes\nNo") == [first, "Really?!", "Yes", "No"]


@given(TEXTS, st.integers(1, 30))
def test_splitting_preserves_every_character(text, size):
    expected = "".join(text.split())
    assert "".join("".join(split_sentences(text)).split()) == expected
    passages = split_passages(text, size)
    assert "".join("".join(passages).split()) == expected
    assert all(0 < len(passage) <= size for passage in passages)


def test_questions_need_no_question_mark():
    assert is_question("any pets")
    assert not is_question("I have pets")


def test_words_keep_contractions():
    assert split_words("I don't, Zoë!") == ["i", "don't", "zoë"]


@pytest.mark.parametrize("fence", ["", "```\n", " ```JSON\n\n"])
@pytest.mark.parametrize(
    "document",
    ['{"a": 1}', '[ {\n"a": 1}]', '[["a \\"b\\"."], []]', '[1, "a"]', "[{}, 1]", "{ }", "[]"],
)
def test_every_prefix_of_a_document_starts_as_json(fence, document):
    for length in range(0 if fence else 1, len(document) + 1):
        assert starts_as_json(fence + document[:length])
    assert starts_as_json(fence + document, allow_fence=False) == (not fence)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{{char}} is tall.",
        "[{{char}}: tall]",
        '["Hello," she says.]',
        "[\nAge: 24\n]",
        "[1] Smith",
        "[ ] Buy milk",
        "```\nls\n```",
        '```python\n{"a": 1}\n```',
    ],
)
def test_bracketed_prose_and_code_do_not_start_as_json(text):
    assert not starts_as_json(text)
