"""Complete sentence fragments such as "Loves hiking", "Age: 34" and "34 years old"."""

import re

from incharacter.voice.grammar import (
    AUXILIARIES,
    DETERMINERS,
    PRONOUNS,
    Sentence,
    apply_verb_agreement,
    has_s_ending,
    is_content_word,
    is_personal_verb,
)

_LABELLED = re.compile(r"([A-Za-z ]{3,30}?) ?: ?(\S.*)")
_LABELS = {
    "name": "My name is",
    "age": "I am",
    "job": "My job is",
    "occupation": "My job is",
    "profession": "My job is",
    "home": "I live in",
    "location": "I live in",
    "city": "I live in",
    "hometown": "I am from",
    "likes": "I like",
    "loves": "I love",
    "dislikes": "I dislike",
    "hates": "I hate",
    "hobby": "My hobby is",
    "hobbies": "My hobbies include",
    "pets": "I have",
}
_NO_VALUE = re.compile(r"(?:none|no|yes|n/a|unknown)\W*$|(?:I|my|you|he|she)\b", re.I)
_STATE = re.compile(
    r"(?:\d{1,3}|[\w-]+) years old[.,]|(?:Married|Single|Divorced|Widowed|Retired|Engaged)"
    r"(?:[.,]| (?:to|with|for) )|(?:Allergic to|Afraid of|Scared of|Fluent in|Good at|Bad at) "
    r"|From [A-Z]\w*(?:,? [A-Z]\w*)*\.$"
)
_BIRTH = re.compile(r"(?:Born|Raised) (?:in|on|and) ")


def complete_fragment(text: str) -> str:
    """Return the fragment `text` as a first-person sentence, and other text unchanged."""
    if labelled := _LABELLED.fullmatch(text):
        return _convert_attribute(labelled[1].lower(), labelled[2]) or text
    if not text.endswith((".", "!")):
        return text
    lowered = text[:1].lower() + text[1:]
    sentence = Sentence(lowered)
    if any(sentence[index] in ("i", "me") for index in range(len(sentence))):
        return text
    if _lacks_subject(sentence):
        apply_verb_agreement(sentence, 0, third_person=True)
        rendered = sentence.render()
        return f"I {rendered[:1].lower()}{rendered[1:]}"
    opening = "I was" if _BIRTH.match(text) else "I am" if _STATE.match(text) else ""
    # "Born in Oslo, she moved" and "Good at chess is what he is" are complete sentences.
    is_complete = any(
        sentence[i] in AUXILIARIES | {"she", "he", "you"} for i in range(len(sentence))
    )
    if not opening or is_complete:
        return text
    sentence = Sentence(f"{opening} {lowered}")
    apply_verb_agreement(sentence, 1, third_person=True)
    return sentence.render()


def _convert_attribute(label: str, value: str) -> str:
    if label.startswith(("favorite ", "favourite ")):
        opening = f"My {label} {'are' if has_s_ending(label.split()[-1]) else 'is'}"
    else:
        opening = _LABELS.get(label, "")
    if not opening or _NO_VALUE.match(value):
        return "I have no pets." if (label, value.lower()) == ("pets", "none.") else ""
    if label == "age" and value[:-1].isdigit():
        value = f"{value[:-1]} years old."
    return f"{opening} {value}"


def _lacks_subject(sentence: Sentence) -> bool:
    index = sentence.skip_adverbs(0)
    verb, after, after_next = sentence[index], sentence[index + 1], sentence[index + 2]
    if after in AUXILIARIES - {"have", "had", "do"} or after == "of":
        return False
    if verb in ("is", "has", "doesn't", "hasn't", "isn't", "can't", "cannot", "grew"):
        return after[:1].isalnum() and after not in PRONOUNS
    if verb == "does":
        return after == "not"
    if not has_s_ending(verb):
        return False
    # In "Walks clear the head" the first word is a noun, and the second its verb.
    if is_content_word(after) and after_next in DETERMINERS and not after.endswith("ing"):
        return False
    if any(sentence[ahead] in ("are", "were") for ahead in range(index + 2, index + 6)):
        return False
    return (is_personal_verb(verb) and after[:1].isalnum()) or after in ("a", "an")
