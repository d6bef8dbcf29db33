"""Track which other person a persona's "he" or "she" refers to."""

from incharacter.core.text import split_words
from incharacter.voice.subject import find_person_subject, get_subject_pronoun, split_name

_MAX_SENTENCE_LENGTH = 300


class Antecedents:
    """The referent of each pronoun, while the sentences of the character `name` are read."""

    def __init__(self, name: str) -> None:
        self._name_parts = split_name(name)
        self._referents: dict[str, str] = {}  # by pronoun; "" is the character
        self._unbound_subject: str | None = None
        self._opens_paragraph = False

    def resolve_subject(self, sentence: str, opens_paragraph: bool) -> str:
        """Read `sentence`, and return the other person that its opening pronoun denotes, or ""."""
        text = sentence[:_MAX_SENTENCE_LENGTH]
        if pronoun := get_subject_pronoun(next(iter(split_words(text[:10])), "")):
            # Within a paragraph, a pronoun that denotes the character continues to do so.
            is_own = self._referents.get(pronoun) == "" and not self._opens_paragraph
            if self._unbound_subject is not None and not is_own:
                self._referents[pronoun] = self._unbound_subject
            self._unbound_subject = None
            return self._referents.get(pronoun, "")
        first_word = text.partition(" ")[0].removesuffix("'s").rstrip(",")
        if first_word in self._name_parts:
            self._unbound_subject, self._opens_paragraph = "", True
        elif self._name_parts and (subject := find_person_subject(text)):
            is_other = self._name_parts.isdisjoint(split_name(subject))
            self._unbound_subject = subject if is_other else ""
            self._opens_paragraph = opens_paragraph
        return ""
