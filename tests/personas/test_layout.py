"""A persona is read by its structure, and nothing is omitted for its grammar."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from incharacter import InputError
from incharacter.personas import load_persona
from incharacter.personas.parser import parse_persona
from incharacter.prompts import parse_system_messages, stated_facts

REGRESSIONS = Path(__file__).parent.parent / "regressions" / "personas"


def get_sentences(persona):
    return [sentence.text for sentence in persona.sentences]


def get_spoken_claims(persona):
    return [claim.text for claim in persona.claims if claim.is_speakable]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("You are Tom. Answer briefly. Branches open 9 to 5.", None),
        ("The user is Tom. He has a cat. You must be polite.", "You must be polite."),
        ("Hours: 9:00 to 17:30. See https://example.com/a=b for more.", None),
        ("You live in\n  Oslo. You do not\n  eat meat.", "You live in Oslo. You do not eat meat."),
        ("Dislikes:\n- cats\n\nSpecies: elf; Tone: warm", "Dislikes: cats Species: elf Tone: warm"),
        ("# Persona\n- Age: 40\n- Loves golf", "Age: 40 Loves golf"),
        ('{"name": "Mira", "likes": ["tea", "rain"]}', "Name: Mira Likes: tea, rain"),
        ("Age(27)\nMind(kind + shy)", "Age: 27 Mind: kind, shy"),
        ("| Plan | Price |\n|---|---|\n| Basic | $10 |", "Plan Basic, Price $10"),
        ("<hours>Closed on Mondays.</hours>", "Closed on Mondays."),
        ("## Users\nEach account has at most five users.", "Each account has at most five users."),
        ("Q: Do you ship abroad?\nA: No, we do not.", "No, we do not."),
        ("Mira's husband Tom:\n- Age: 52\n\nShe is 30.", "Mira's husband Tom: Age: 52 She is 30."),
        ("You are Mira.\n## About the user\nAge: 52\n## You\nAge: 30", "You are Mira. Age: 30"),
        ("<user_profile>\nAge: 52\n</user_profile>\nYou are Mira.", "You are Mira."),
        ("## User\n### Background\n- Age: 52\n## You\nAge: 30", "Age: 30"),
        ("I am Mira.\nUser: Hi. I am a pilot.", "I am Mira."),
        (
            "I am Mira.\n## Example dialogue\nMira: I fly.\n## Rules\nBe kind.",
            "I am Mira. Be kind.",
        ),
    ],
)
def test_only_examples_the_users_text_and_metadata_are_omitted(text, expected):
    assert " ".join(stated_facts(text)) == (expected or text)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("You are Odile, a beekeeper.", "Odile"),
        ("Act as Ida Holt, a vet.", "Ida Holt"),
        ("Mira is a nurse. She lives in Oslo.", "Mira"),
        ("My name is Sam. {{char}} has a dog.", "Sam"),
        ("Tom is a pilot. I am his sister.", ""),
        ("You are a helpful assistant.", ""),
    ],
)
def test_the_name_comes_from_the_persona_unless_it_is_given(text, name):
    assert parse_persona(text).name == name
    assert parse_persona(text, "Kaela").name == "Kaela"


def test_a_sentence_keeps_the_heading_and_the_words_that_it_refers_to():
    persona = parse_persona("## Premium plan\nIt costs $20 a month. Storage is unlimited there.")
    assert persona.sentences[1].context == "Premium plan: It costs $20 a month."


def test_another_persons_attributes_and_instructions_are_never_spoken():
    text = 'You are Mira. Answer briefly.\n[Character("Bram"){Age("50")}]\nYour son:\n- Age: 9'
    assert get_spoken_claims(parse_persona(text, "Mira")) == ["I am Mira."]


PARTS = ["## Likes", "- tea", "Age: 34", "She is a nurse", "in Oslo.", "", "User: Hi", "[a; b=c]"]


@given(st.lists(st.sampled_from(PARTS), min_size=1, max_size=8))
def test_a_file_a_text_json_and_a_system_prompt_parse_equally(tmp_path_factory, lines):
    text = "\n".join(["You swim.", *lines])
    directory = tmp_path_factory.mktemp("persona")
    (directory / "p.txt").write_text(text)
    (directory / "p.json").write_text(json.dumps({"persona": text}))
    expected = parse_persona(text)
    assert load_persona(directory / "p.txt") == load_persona(directory / "p.json") == expected
    assert parse_system_messages([{"role": "system", "content": text}]) == expected


@given(st.lists(st.sampled_from([*'#*-|<>[]{}():;=/"\n .A1', "User", "{{char}}"])).map("".join))
def test_any_markup_parses_to_nonempty_sentences(text):
    assert all(sentence.strip() for sentence in get_sentences(parse_persona(text)))


@pytest.mark.parametrize(
    ("file_name", "sentences"),
    [
        ("card-plist.json", ["Odile's looks: red hair, green eyes, tall", "Odile's nature: calm"]),
        ("card-plist-semicolons.json", ["beekeeper", "once a sailor", "stubborn", "apiary"]),
        ("card-interview.json", ["I keep bees in Lyon, and I am 41.", "I have two goats."]),
        ("card-lorebook.json", ["Odile is a beekeeper.", "Odile has two goats."]),
        ("card-eliza.json", ["a beekeeper", "forty hives", "two goats", "navy cook"]),
        ("card-webui.yaml", ["Odile is a beekeeper in Lyon.", "I go dancing."]),
        ("card-zip.charx", ["Odile is a beekeeper."]),
        ("starts-with-hash.txt", ["#1 fan of Arsenal", "I have two dogs.", "Mira is a nurse"]),
        (
            "persona-wrapped.txt",
            ["Odile", "dancing, baking", "called Clover.", "Clover is a small"],
        ),
        ("persona-you-are-a-character.txt", ["is Odile", "chess", "I'm well.", "I keep bees."]),
    ],
)
def test_each_notation_gives_its_facts_and_no_others(file_name, sentences):
    actual = [s for s in get_sentences(load_persona(REGRESSIONS / file_name)) if s != "Name: Odile"]
    assert len(actual) == len(sentences)
    assert all(part in sentence for part, sentence in zip(sentences, actual, strict=True))


@pytest.mark.parametrize(
    ("file_name", "claims"),
    [
        (
            "card-does-not.json",
            [
                "I am a beekeeper.",
                "I do not eat meat, and never have.",
                "I do not talk about my past unless asked, and even then I lie.",
                "I talk and act like a sailor.",
                "I am strong, but clumsy, so I do not always win.",
            ],
        ),
        ("card-name-with-the.json", ["I am a fox.", "I love plums."]),
        ("card-quotation.json", ["I am Moss, a tree.", "I can only say 'I am Moss'."]),
        ("card-second-character.json", ["I am a beekeeper."]),
    ],
)
def test_only_the_characters_own_facts_are_spoken_and_grammatically(file_name, claims):
    assert get_spoken_claims(load_persona(REGRESSIONS / file_name))[1:] == claims


@pytest.mark.parametrize(
    ("file_name", "file_type"),
    [("card-image.webp", "WEBP"), ("rich-text.rtf", "RTF"), ("utf16-no-bom.txt", "UTF-16")],
)
def test_an_unreadable_file_is_refused_with_its_type(file_name, file_type):
    with pytest.raises(InputError, match=f"{re.escape(file_name)}.*{file_type}"):
        load_persona(REGRESSIONS / file_name)
