import json

import pytest

from incharacter import InputError
from incharacter.personas import DEFAULT_PERSONA, load_builtin_personas, load_persona
from incharacter.personas.parser import parse_persona
from incharacter.prompts import stated_facts

FACTS = ("I'm a vet.", "34 years old")


def load_facts(tmp_path, text, name="me.txt"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return load_persona(tmp_path / name).facts


def test_builtin_facts_equal_their_claims():
    personas = load_builtin_personas()
    assert len(personas) == 6
    assert load_persona(DEFAULT_PERSONA.upper()) == personas[DEFAULT_PERSONA]
    for name, persona in personas.items():
        assert 9 <= len(persona.facts) <= 12
        assert persona.facts[0] == f"My name is {name.title()}."
        assert tuple(claim.text for claim in persona.claims) == persona.facts


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffI’m a vet. \r\n\r\n34\xa0years old\r\n",
        "# Mira\n- I'm a vet.\n* 34 years old",
        "My persona\n==========\n1. I'm a vet.\n2) 34 years old",
        "Facts:\n•I'm a vet.\n• 34 years old",
        "I'm a vet.\\n34 years old",
        "“I'm a vet.”,\n“34 years old”",
        "your persona: I'm a vet.\npartner’s persona: I fly.\nYour persona: 34 years old",
        "1 your persona: I'm a vet.\n2 your persona: 34 years old\n3 hi\thello",
        "Partner's persona:\n- I fly.\nYour persona:\n- I'm a vet.\n- 34 years old",
        json.dumps(FACTS),
        json.dumps({"Persona": FACTS}, indent=2),
        json.dumps({"facts": "\n".join(FACTS)}),
    ],
)
def test_each_file_notation_gives_the_same_facts(tmp_path, text):
    assert load_facts(tmp_path, text) == FACTS


def test_json_may_be_one_string(tmp_path):
    assert load_facts(tmp_path, json.dumps("\n".join(FACTS)), "me.json") == FACTS


def test_items_keep_the_meaning_of_their_heading(tmp_path):
    facts = load_facts(tmp_path, "Dislikes:\n- cats\nI swim.\nAge: 34")
    assert facts == ("Dislikes: cats", "I swim.", "Age: 34")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("me.txt", "", "no facts"),
        ("me.txt", "# Title\npartner's persona: I fly.", "no facts"),
        ("me.json", "[]", "no facts"),
        ("me.json", '["I swim.",\n]', "not valid JSON"),
        ("me.json", '{"name": "Mira"}', '"persona" is missing'),
        ("me.json", "[3]", "must be text"),
    ],
)
def test_an_invalid_file_error_names_the_file(tmp_path, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load_facts(tmp_path, text, name)


@pytest.mark.parametrize("name", ["nobody", "missing/me.txt", "", ".", "I swim. " * 99])
def test_an_unknown_name_error_lists_the_builtin_personas(name):
    with pytest.raises(InputError, match=f"one fact a line.*{DEFAULT_PERSONA}"):
        load_persona(name)


@pytest.mark.parametrize("separator", ["\n", "\n\n"])
def test_a_lists_label_ends_with_the_list(tmp_path, separator):
    (path := tmp_path / "p.txt").write_text(f"Dislikes:\n\n- cats{separator}Loves hiking\n")
    assert load_persona(path).facts == ("Dislikes: cats", "Loves hiking")


@pytest.mark.parametrize(
    "opening",
    [
        "You are Mira, a nurse in Oslo with these traits",
        "You are a vet. Here is your whole character profile",
        "You are Mira",
    ],
)
def test_an_introduction_that_heads_a_list_is_still_a_fact(tmp_path, opening):
    (path := tmp_path / "p.txt").write_text(text := f"{opening}:\n- You have two dogs.")
    assert load_persona(path).facts == stated_facts(text)
    assert " ".join(stated_facts(text)) == f"{opening}. You have two dogs."


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("Dislikes:\n- cats\n\n- rain", ["I dislike cats.", "I dislike rain."]),
        ("I'm allergic to:\n- peanuts", ["I'm allergic to: peanuts."]),
        ("I am a nurse. My hobbies:\n- golf", ["I am a nurse.", "My hobbies: golf."]),
        ("You are a nurse who loves:\n- tea", ["I am a nurse who loves: tea."]),
    ],
)
def test_bare_items_are_joined_to_their_heading(tmp_path, text, claims):
    assert [claim.text for claim in parse_persona(load_facts(tmp_path, text)).claims] == claims
