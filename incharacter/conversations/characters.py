"""Apply the default persona to a conversation, which may be one side of a group chat."""

import re
from dataclasses import replace

from incharacter.conversations.conversation import Conversation
from incharacter.conversations.row_personas import apply_persona
from incharacter.core.dialogue import Persona
from incharacter.core.text import split_words

_SELF_INTRODUCTION = re.compile(
    r"(?:My (?:nick)?name is|I am|I'm|calls? me|go by|known as) ((?:[^\W\d_a-z][\w.'-]* ?)+)"
)


def assign_persona(conversation: Conversation, persona: Persona) -> Conversation:
    """Return `conversation` with `persona` applied: in a group chat, only to its own character."""
    dialogue = conversation.dialogue
    if _describes_character(persona, conversation.character):
        dialogue = apply_persona(dialogue, persona)
    if conversation.character:
        dialogue = replace(dialogue, persona=replace(dialogue.persona, name=conversation.character))
    return conversation._replace(dialogue=dialogue)


def _describes_character(persona: Persona, character: str) -> bool:
    """Return whether `character` is empty or is a name that `persona` introduces itself by.

    Other names do not count, because a persona may mention the other members of a group.
    """
    character_words = set(split_words(character))
    introduced = (
        name for claim in persona.claims for name in _SELF_INTRODUCTION.findall(claim.text)
    )
    names = (set(split_words(name)) for name in (persona.name, *introduced) if name)
    return not character or any(
        name <= character_words or character_words <= name for name in names
    )
