import pytest
from hypothesis import given
from hypothesis import strategies as st

from incharacter import InputError, Persona, Turn
from incharacter.core import limits
from incharacter.core.dialogue import Dialogue, get_last_message, get_speaker_texts
from incharacter.core.messages import parse_history
from incharacter.personas.parser import parse_persona


def test_persona_text_is_split_into_self_contained_facts():
    persona = parse_persona("I am a vet. I have a dog. His name is Rex.\\nI swim")
    assert persona.facts == ("I am a vet.", "I have a dog. His name is Rex.", "I swim")


def test_persona_list_is_preserved_without_blanks_or_duplicates():
    assert parse_persona(["i swim .", " ", "i swim .", "A. B."]).facts == ("i swim .", "A. B.")
    assert parse_persona(None) == parse_persona("") == Persona()


@pytest.mark.parametrize(
    "persona", [0, False, {}, b"I swim.", [1], [["I swim."]], ["x"] * (limits.PERSONA_FACTS + 1)]
)
def test_invalid_personas_are_rejected(persona):
    with pytest.raises(InputError, match="persona"):
        parse_persona(persona)


@given(st.lists(st.text(max_size=5), max_size=7))
def test_texts_alternate_and_end_with_the_partner(texts):
    turns = parse_history(texts)
    assert [turn.text for turn in turns] == texts
    assert [turn.speaker for turn in turns[::-1]] == (["partner", "bot"] * 4)[: len(texts)]
    assert Dialogue(turns).swap_speakers().swap_speakers() == Dialogue(turns)


def test_only_user_and_assistant_text_becomes_turns():
    turns = parse_history(
        [
            {"role": "system", "content": "Be brief."},
            {"role": "User", "content": [{"type": "text", "text": "Hi"}, {"type": "image_url"}]},
            {"role": "assistant", "tool_calls": [{"id": "1"}]},
            {"role": "tool", "content": "42"},
            {"role": "assistant", "content": "Hello"},
        ]
    )
    assert turns == (Turn("partner", "Hi"), Turn("bot", "Hello"))
    assert get_speaker_texts("bot", turns) == ["Hello"]
    assert (get_last_message(turns), get_last_message(turns[:1])) == ("", "Hi")


@pytest.mark.parametrize(
    ("history", "message"),
    [
        ("Hi", "must be a list"),
        ([None], "must be text"),
        ([{"role": "narrator", "content": "Hi"}], '"role"'),
        ([{"role": "user", "content": 0}], "must be text"),
        ([{"role": "user", "content": [{"text": None}]}], "must be text"),
        (["x" * (limits.TEXT_CHARACTERS + 1)], "the limit is"),
    ],
)
def test_invalid_histories_are_rejected(history, message):
    with pytest.raises(InputError, match=message):
        parse_history(history)
