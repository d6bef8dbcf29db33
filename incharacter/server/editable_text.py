"""A persona as the text of the web chat's editor."""

from incharacter.core.dialogue import Persona
from incharacter.core.text import split_sentences


def format_editable_text(persona: Persona) -> str:
    """Return the facts of `persona`, one a line.

    A fact that is not the character's own is prefixed with its heading, as in "Sister: She is 30."
    Without that, the parser would attribute it to the character after an edit.
    """
    own_facts = {claim.fact for claim in persona.claims if claim.is_speakable}
    contexts = {sentence.text: sentence.context for sentence in reversed(persona.sentences)}
    lines = []
    for fact in persona.facts:
        first_sentence = next(iter(split_sentences(fact)), "")
        heading, colon, _ = contexts.get(first_sentence, "").partition(":")
        needs_heading = colon and fact not in own_facts and not fact.startswith(heading)
        lines.append(f"{heading}: {fact}" if needs_heading else fact)
    return "\n".join(lines)
