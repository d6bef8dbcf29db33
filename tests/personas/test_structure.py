"""Section boundaries, nested data, and the attribution of facts to the character."""

import json
import time

import pytest

from incharacter import InputError
from incharacter.personas import load_persona
from incharacter.personas.parser import parse_persona

LONG_LINE = "Ada is a nurse who lives in the north of England with her husband"


def join_sentences(persona):
    return " | ".join(sentence.text for sentence in persona.sentences)


def get_spoken_claims(persona):
    return [claim.text for claim in persona.claims if claim.is_speakable]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- User:\n  - Age: 52\n- You swim.", "You swim."),
        ("sister:\n  age: 30\nuser:\n  age: 52\njob: vet", "sister: age: 30 | job: vet"),
        ("Examples:\nUser: hi\nBot: hello\nYou swim.", "You swim."),
        ("Examples:\nUser: hi\n\nUser: age?\nBot: I am 99.\n\nAge: 3", "Age: 3"),
        ("<START>\nUser: hi\n[Age= 27]", "Age: 27"),
        ("<examples>\n## One\nI fly.\n</examples>\nYou swim.", "You swim."),
        ('<example id="1">\nI fly.\n</example>\nYou swim.', "You swim."),
        ("You swim. For example:\n- crawl", "You swim. | For example: crawl"),
        ("## Start\nYou swim.\n## Partner\nTom is tall.", "You swim. | Tom is tall."),
        ("Partner: Tom\nHuman: yes", "Partner: Tom | Human: yes"),
        ("Human: hi\nAssistant: I swim.", "I swim."),
    ],
)
def test_an_omitted_section_covers_only_its_own_lines(text, expected):
    assert join_sentences(parse_persona(text)) == expected


@pytest.mark.parametrize(
    ("persona", "expected"),
    [
        (["[vegan]", "**Tall**", "| Job | vet |"], "vegan. | Tall. | Job: vet"),
        ("## Vegan\n## Rules\nBe kind.", "Vegan. | Be kind."),
        ("# You are Ada\nBe brief.", "You are Ada. | Be brief."),
        ("- Likes\n  - tea\n- Dislikes\n  - cats", "Likes: tea | Dislikes: cats"),
        ("<b>I swim. I like R&amp;D.</b>&nbsp;", "I swim. | I like R&D."),
        ("\x1b[32mI swim.\x1b[0m\x00", "I swim."),
        ("1990: born in Leeds", "1990: born in Leeds"),
        (r"Files are in C:\new\notes.", r"Files are in C:\new\notes."),
        ("<role>You are a <b>senior</b> agent.</role>", "You are a senior agent."),
        (
            'Likes("tea" +\n"rain")\nHeight("1.7 m (tall)")',
            "Likes: tea, rain | Height: 1.7 m (tall)",
        ),
        (f"{LONG_LINE}\nTom. She swims.", f"{LONG_LINE} Tom. | She swims."),
        ({"name": "Ada", "pets": 0, "son": {"age": 9}}, "Name: Ada | Pets: 0 | Son age: 9"),
        ('{"persona": {"age": 34}, "rules": ["Be brief."]}', "Age: 34 | Rules: Be brief."),
        ('{"facts": ["I swim."], "partner_persona": ["I fly."]}', "I swim."),
    ],
)
def test_markup_loses_no_text(persona, expected):
    assert join_sentences(parse_persona(persona)) == expected


def test_a_heading_that_is_in_no_sentence_or_context_is_an_omission():
    persona = parse_persona("# Acme\n## Plans\n### Basic\nIt is free.")
    assert [omission.text for omission in persona.omissions] == ["Acme", "Plans"]


@pytest.mark.parametrize("text", ["- I swim.\n- Age: 34", "facts: [I swim.]\nage: 34"])
def test_yaml_attributes_are_facts(tmp_path, text):
    (path := tmp_path / "p.yaml").write_text(text)
    assert load_persona(path).facts == ("I swim.", "Age: 34")


def test_json_nesting_is_limited():
    with pytest.raises(InputError, match="nesting"):
        parse_persona('{"a": ' * 99 + json.dumps("b") + "}" * 99)


@pytest.mark.parametrize(
    "description",
    [
        '[Character("Bram")\n{\nAge("50")\n\nJob("smith")\n}]',
        "Name: Mira\n\nName: Bram\nAge: 50",
        "## Mira\n## Bram\nAge: 50\nHe is a smith.",
        "[Bram's looks: tall; Age: 50]",
        "Sister: Jo; Age: 30",
        "## Her sister\n### Work\nShe is a pilot.\nJob: pilot",
        "Family:\n- Tom\n  - Job: pilot",
    ],
)
def test_another_characters_facts_are_not_spoken(description):
    claims = get_spoken_claims(parse_persona({"name": "Mira", "description": description}))
    assert set(claims) == {"My name is Mira."}


def test_a_lorebook_entry_about_another_character_is_not_spoken():
    book = {"entries": [{"keys": ["Bram"], "content": "Age: 50\nHe is a smith."}]}
    persona = parse_persona({"name": "Mira", "character_book": book})
    assert get_spoken_claims(persona) == ["My name is Mira."]


@pytest.mark.parametrize(
    "persona",
    [
        {"name": "Your Vampire Roommate", "description": "Name: Lucien\nAge: 34"},
        "# Customer support bot\n## Identity\nName: Ada\nAge: 34",
    ],
)
def test_a_title_does_not_make_the_attributes_another_persons(persona):
    assert "I am 34 years old." in get_spoken_claims(parse_persona(persona))


@pytest.mark.parametrize(
    "text",
    [
        "You swim. Never say you are an AI. If asked, say I am away. You must answer in French.",
        "I swim. Always answer in French. Keep your replies short.\nTone: warm",
        "I want you to act as a pirate. I will ask questions. You swim.",
        "You swim.\nQ: How old are you?\nA: 34",
    ],
)
def test_instructions_and_bare_answers_are_not_spoken(text):
    assert get_spoken_claims(parse_persona(text)) == ["I swim."]


def test_unmatched_tags_take_linear_time():
    start_time = time.process_time()
    parse_persona("<a>\n</c>\n" * 11_000)
    assert time.process_time() - start_time < 2


@pytest.mark.parametrize(
    "text",
    [
        "[Bram: smith; Age: 50]",
        "## Company\nLocation: Oslo\nAge: 50",
        "## About the company\n- Name: Acme\n- Location: Oslo",
    ],
)
def test_the_attributes_of_another_person_or_a_company_are_not_spoken(text):
    assert get_spoken_claims(parse_persona(f"You are Mira.\n{text}")) == ["I am Mira."]


def test_a_company_does_not_name_the_character():
    assert parse_persona("## Company\nName: Acme\n## Agent\nName: Ada").name == "Ada"


@pytest.mark.parametrize("subject", ["Mira: nurse", "Species: elf"])
def test_the_characters_own_attribute_list_is_spoken(subject):
    persona = parse_persona(f"[{subject}; Age: 50]", "Mira")
    assert "I am 50 years old." in get_spoken_claims(persona)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("I am Ada.", "Ada"),
        ("I swim. Hi, I'm Julian Holt and I teach.", "Julian Holt"),
        ("You will be Mira, a nurse.", "Mira"),
        ("I am Italian.", ""),
        ("I am Irish. I'm Catholic. I am South African. I am OK.", ""),
        ("You are my coach. My name is Bram.", ""),
    ],
)
def test_an_introduction_gives_the_name(text, name):
    assert parse_persona(text).name == name


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Examples\nUser: hi\nBot: hello\n\nYou are Mira.\n\nAge: 3", "You are Mira. | Age: 3"),
        ("## Examples\nUser: hi\n\nMira is a nurse. She swims.", "Mira is a nurse. | She swims."),
        ("## User\nAge: 52\n\nYou have two dogs.", "You have two dogs."),
        ("You are Mira.\n## User\nAge: 52\n\nTom is a pilot.", "You are Mira."),
        ("You are Mira.\n## Examples\nMira: Hi.\n\nMira smiles as she waves.", "You are Mira."),
    ],
)
def test_a_description_of_the_character_ends_an_omitted_markdown_section(text, expected):
    assert join_sentences(parse_persona(text)) == expected


def test_an_introduction_does_not_keep_the_preceding_heading():
    persona = parse_persona("## Tools\nUse search.\n\nYou are Mira. You have two dogs.")
    assert [sentence.context for sentence in persona.sentences] == ["Tools:", "", ""]


def test_a_distant_pronoun_has_the_other_persons_name_in_its_context():
    filler = "The forge stands at the far end of the long road that leads out of the old town."
    text = f"Mira is a nurse. She swims.\nBram is a smith. {filler} He is 50.\nHe sings. She is 30."
    contexts = {sentence.text: sentence.context for sentence in parse_persona(text).sentences}
    assert contexts["He is 50."].startswith("Bram: ")
    assert contexts["He sings."].startswith("Bram: ")
    assert "Bram" not in contexts["She is 30."]
