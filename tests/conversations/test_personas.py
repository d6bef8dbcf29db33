import pytest

from incharacter.conversations.characters import assign_persona
from incharacter.conversations.conversation import Conversation
from incharacter.core.dialogue import Dialogue, Persona
from incharacter.personas.parser import parse_persona


@pytest.mark.parametrize(
    "source",
    [
        {"name": "Mira", "description": "{{char}} has a brother called Tom."},
        ["You are Mira.", "Your brother is Tom."],
        ["My name is Miranda.", "Everyone calls me Mira.", "Tom is my brother."],
    ],
)
def test_persona_applies_to_its_own_character_and_not_to_those_it_mentions(source):
    persona, dialogue = parse_persona(source), Dialogue(persona=Persona(), turns=())
    personas = [
        assign_persona(Conversation(1, "", dialogue, name), persona).dialogue.persona
        for name in ("Tom", "Mira Holt")
    ]
    assert [(p.name, p.facts) for p in personas] == [("Tom", ()), ("Mira Holt", persona.facts)]
