"""Decide whether a claim is certainly a correct first-person statement by the character.

Each function accepts a few simple sentence structures and rejects the rest: a rejected fact only
loses its use as a reply, whereas a wrong rewrite is sent to the user.
"""

import re
from itertools import pairwise

from incharacter.voice.grammar import (
    AUXILIARIES,
    COORDINATORS,
    DETERMINERS,
    PERSONAL_VERBS,
    PREPOSITIONS,
    QUOTATION,
    Sentence,
    build_word_set,
    has_s_ending,
    is_adverb,
    is_content_word,
    is_imperative,
    is_personal_verb,
)
from incharacter.voice.subject import GENDER, NAME, RELATIVES, get_subject_pronoun, split_name

_MAX_REWRITE_TOKENS = 32
_ATTRIBUTE = re.compile(r"([A-Za-z ]{3,30}?) ?: ?(\S.*?)[.!]?")
_PHRASE = r"[\w'-]+(?: [\w'-]+){0,7}"
_PHRASE_LIST = re.compile(rf"(?:{_PHRASE}, )*{_PHRASE},? and {_PHRASE}|{_PHRASE}")
_PLACE = re.compile(rf"(?:(?:an?|the) {_PHRASE}|{NAME})(?:, {NAME})?")
# In "Born in Cork, Mimi left", the opening is a participle phrase and not a fragment.
_PARTICIPLE_OPENING = re.compile(rf"(?:Born|Raised|\w+ed)\b[^,]*,(?!(?: {NAME},)* {NAME}\.$)")
_ATTRIBUTE_VALUES = {
    "name": re.compile(NAME),
    "age": re.compile(r"\d{1,4}(?: years old)?|[a-z]+ty(?:-[a-z]+)?|[a-z]+teen"),
    "pets": re.compile(rf"(?i:none|(?:an?|one|two|three|four|five|six|\d+) {_PHRASE})"),
    **dict.fromkeys(("home", "location", "city", "hometown"), _PLACE),
}
_MARKUP = re.compile(r"[][{}<>|*=_\\]|: |\b[Tt]he (?:user|character|player)\b")
_COMPLEX_PUNCTUATION = re.compile(r"""[;()"—–]| - |--|(?<!\w)'|\.\.|/""")
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|me|mine|myself|[Ww]e|[Oo]ur|us)\b")
_SUBJECT_OPENING = re.compile(r"(?:I|My|We|Our)\b")
_INTRODUCTORY_PHRASE = re.compile(r"(?:[\w'-]+ ){0,6}[\w'-]+,? (?=I\b)")
_CONTEXT_REFERENCE = re.compile(
    r"^(?:Yes|No),|\b(?:before|after|since|for|because of) (?:this|that)(?:[.,]| I\b| reason)", re.I
)
_THIRD_PERSON_PLURAL = build_word_set("they them their theirs themselves themself")
_SECOND_PERSON = build_word_set("you your yours yourself")
_BACK_REFERENCES = build_word_set("this these those such")
_THIRD_PERSON_AUXILIARIES = build_word_set("is isn't has hasn't does doesn't")
_SECOND_PERSON_AUXILIARIES = build_word_set("are aren't were weren't")
_PREFERENCE_VERBS = build_word_set("love like hate dislike enjoy prefer adore fear")
# The vocabulary of a prompt's instructions, and of facts that the character must not disclose.
_INSTRUCTION = re.compile(
    r"\b(?:must|should|shall|ought|I(?:'ll| will| may| am to)|users?|role-?play\w*|prompts?"
    r"|in character|break character|respond|repl(?:y|ies)|responses?|instructions|narrat\w+"
    r"|if (?:asked|pressed)|when asked|unless)\b",
    re.I,
)
_SECRET = re.compile(
    r"\b(?:secret(?:s|ly)?|privately|confidential|hid(?:e|es|den|ing)?|conceal\w*|pretend\w*"
    r"|reveal\w*|disclos\w+|admit\w*|den(?:y|ies)|undercover|disguise\w*|in truth|unaware"
    r"|no one|nobody|anyone|anybody|(?:not|n't|never)(?: yet)? (?:know|told|tell|mention|say))\b"
    r"|n't (?:yet )?(?:know|told|tell|mention|say)\b",
    re.I,
)


def mentions_secret(text: str) -> bool:
    return bool(_SECRET.search(text))


def is_plain_statement(text: str, is_own_voice: bool) -> bool:
    """Return whether `text`, which was not rewritten, is a first-person statement by the character.

    `is_own_voice` says that the persona is written in the first person.
    """
    if not is_own_voice or not _is_declarative(text) or _CONTEXT_REFERENCE.search(text):
        return False
    if _SUBJECT_OPENING.match(text):
        return True
    opening = _get_words(text)[0]
    return bool(_FIRST_PERSON.search(QUOTATION.sub("", text))) and not (
        opening in GENDER
        or opening in _THIRD_PERSON_PLURAL | _SECOND_PERSON
        or is_imperative(text)
        or _INSTRUCTION.search(text)
    )


def is_plain_continuation(text: str, is_third_person: bool) -> bool:
    """Return whether `text`, which was not rewritten, can follow the sentence it depends on.

    If `is_third_person`, any third-person pronoun in `text` may refer to the character.
    """
    return _is_declarative(text) and not is_third_person and not is_imperative(text)


def is_certain_rewrite(source: str, text: str, name: str, previous_text: str) -> bool:
    """Return whether `text` is certainly `source` in the first person.

    Args:
        source: The sentence as its author wrote it.
        text: The rewritten sentence.
        name: The character's name, or "".
        previous_text: The rewritten sentence before `text`, or "".
    """
    if not _is_declarative(text) or _COMPLEX_PUNCTUATION.search(text):
        return False
    if attribute := _ATTRIBUTE.fullmatch(source):
        return _is_simple_attribute(attribute[1].lower(), attribute[2])
    if _PARTICIPLE_OPENING.match(source) and not source.startswith(tuple(split_name(name))):
        return False
    sentence, source_words = Sentence(text), _get_words(source)
    if len(sentence) > _MAX_REWRITE_TOKENS or _INSTRUCTION.search(text) or mentions_secret(text):
        return False
    if not _has_simple_opening(sentence) or _refers_to_earlier_text(sentence):
        return False
    if not _SECOND_PERSON.isdisjoint(source_words) and _SECOND_PERSON.isdisjoint(
        _get_words(text) if "my" not in source_words else ()
    ):
        return _is_certain_second_person(sentence, source_words)
    return (
        not _has_third_person_reference(sentence, name)
        and _has_certain_agreement(sentence, source_words)
        and _has_unambiguous_pronouns(Sentence(source), sentence, name, previous_text)
    )


def _get_words(text: str) -> list[str]:
    """Return the tokens of `text` in lower case. A pronoun loses its contraction."""
    sentence = Sentence(text)
    return [
        re.sub(r"^(i|you|he|she|it|we|they)'\w+$", r"\1", sentence[index])
        for index in range(len(sentence))
    ]


def _is_declarative(text: str) -> bool:
    return (
        text[:1].isalnum()
        and text.rstrip("\"')").endswith((".", "!"))
        and " " in text
        and text.count('"') % 2 == text.count("(") - text.count(")") == 0
        and not _MARKUP.search(text)
    )


def _is_simple_attribute(label: str, value: str) -> bool:
    """Return whether `value` is a noun phrase of the type that `label` takes."""
    if pattern := _ATTRIBUTE_VALUES.get(label):
        return bool(pattern.fullmatch(value))
    words = _get_words(value)
    if not _PHRASE_LIST.fullmatch(value) or mentions_secret(value):
        return False
    if any(word in GENDER or word in _THIRD_PERSON_PLURAL or word in AUXILIARIES for word in words):
        return False
    if label in ("likes", "loves", "dislikes", "hates"):
        return True
    # "Job: sells shoes" and "Job: retired" are predicates, which cannot follow "is".
    return not (words[0].endswith("ed") and words[0] != "red") and not (
        has_s_ending(words[0]) and len(words) > 1 and words[1] not in (",", "and")
    )


def _has_simple_opening(sentence: Sentence) -> bool:
    """Return whether the character, or a thing of the character's, is the subject."""
    if sentence[0] in ("i", "my") or sentence[0].startswith("i'"):
        return sentence[1] not in (",", "and")
    if sentence[0] in PREPOSITIONS | {"every"}:
        return bool(_INTRODUCTORY_PHRASE.match(sentence.text))
    return sentence[1] in ("makes", "make") and sentence[2] == "me"


def _refers_to_earlier_text(sentence: Sentence) -> bool:
    """Return whether `sentence` has a pronoun or demonstrative with no antecedent in it."""
    words = _get_words(sentence.text)
    if _CONTEXT_REFERENCE.search(sentence.text) or not _BACK_REFERENCES.isdisjoint(words):
        return True
    return any(
        word in ("it", "them", "there", "him", "her") and following != "when"
        for word, following in pairwise(words[:5])
    )


def _is_certain_second_person(sentence: Sentence, source_words: list[str]) -> bool:
    # Beside "we", "you" is the customer, as in "If you ask, we refund it".
    if not {"we", "our", "us", "i"}.isdisjoint(source_words):
        return False
    for index in range(len(sentence)):
        word, following = sentence[index], sentence[sentence.skip_adverbs(index + 1)]
        if word in (*COORDINATORS, ",", "i") and following in _SECOND_PERSON_AUXILIARIES:
            return False
        if word == "i" and not _is_clause_start(sentence, index):
            return False
        # "me" before a content word may be a relative clause's subject: "the boat me built".
        is_object = sentence[index - 1] in ("make", "makes", "call", "calls")
        if word == "me" and not is_object and _is_clause_start(sentence, index):
            return False
    return True


def _is_clause_start(sentence: Sentence, index: int) -> bool:
    """Return whether a verb follows the "I" at `index`, so that it is a subject."""
    following = sentence[sentence.skip_adverbs(index + 1)]
    return following in AUXILIARIES or following == "like" or is_content_word(following)


def _has_third_person_reference(sentence: Sentence, name: str) -> bool:
    """Return whether `sentence` keeps a pronoun or a name that may refer to the character."""
    if any(word in GENDER or word in _THIRD_PERSON_PLURAL for word in _get_words(sentence.text)):
        return True
    name_parts = {part for part in split_name(name) if not part.islower()}
    return not sentence.text.startswith("My name is ") and any(
        sentence.get_original_token(index).removesuffix("'s") in name_parts
        for index in range(len(sentence))
    )


def _has_certain_agreement(sentence: Sentence, source_words: list[str]) -> bool:
    """Return whether every word in a position for a verb of "I" certainly agrees with it."""
    subject = next((i for i, word in enumerate(_get_words(sentence.text)) if word == "i"), None)
    if subject is None:
        return True
    main_verb = sentence.skip_adverbs(subject + 1)
    for index in range(subject, len(sentence)):
        word, verb = sentence[index], sentence.skip_adverbs(index + 1)
        is_rewritten = sentence[verb] not in source_words
        if word == "i":
            if not _is_clause_start(sentence, index) or _is_third_person_form(sentence, verb):
                return False
            # An unknown adverb may precede the verb: "I nevertheless works".
            is_verb = is_rewritten or sentence[verb] in AUXILIARIES or sentence[verb].endswith("ed")
            if not is_verb and _is_third_person_form(sentence, verb + 1):
                return False
        elif word in COORDINATORS or word == ",":
            if _is_third_person_form(sentence, verb):
                # The last word of "I love cats and dogs." is an object.
                if sentence[main_verb] not in _PREFERENCE_VERBS or verb < len(sentence) - 2:
                    return False
            elif is_rewritten and _may_be_noun(sentence, verb):
                return False  # the converter may have removed a plural ending
            if word == "," and _is_comma_splice(sentence, verb, is_rewritten):
                return False
            if is_rewritten and any(sentence[i] in ("who", "that", "which") for i in range(index)):
                return False  # the verb may belong to the relative clause
    return True


def _may_be_noun(sentence: Sentence, index: int) -> bool:
    word = sentence[index]
    is_verb = "'" in word or word in PERSONAL_VERBS or sentence[index + 1] in DETERMINERS
    return is_content_word(word) and not is_verb


def _is_comma_splice(sentence: Sentence, index: int, is_rewritten: bool) -> bool:
    """Return whether a clause or a predicate starts at `index`, with no conjunction."""
    if sentence.get_original_token(index).istitle() and sentence[index] != "i":
        verb = sentence.skip_adverbs(index + 1)
        return sentence[verb] in AUXILIARIES or _is_third_person_form(sentence, verb)
    has_conjunction = any(sentence[i] in COORDINATORS for i in range(index, len(sentence)))
    return (
        is_rewritten
        and _get_words(sentence[index])[:1] not in (["i"], ["my"])
        and not has_conjunction
    )


def _is_third_person_form(sentence: Sentence, index: int) -> bool:
    word = sentence.get_original_token(index)
    return word in _THIRD_PERSON_AUXILIARIES or (word.islower() and has_s_ending(word))


def _has_unambiguous_pronouns(
    source: Sentence, sentence: Sentence, name: str, previous_text: str
) -> bool:
    """Return whether each "he" or "she" of `source` can only refer to the character."""
    name_parts = split_name(name)
    is_named = source.get_original_token(0).removesuffix("'s") in name_parts
    words = _get_words(sentence.text)
    if "me" in words:  # the converter cannot tell an object "her" from a possessive
        following = sentence[words.index("me") + 1]
        if following not in PREPOSITIONS | DETERMINERS | {".", ",", "!"}:
            return False
    for index in range(len(source)):
        if not (pronoun := get_subject_pronoun(source[index])):
            continue
        if _mentions_person(source, index, pronoun, name_parts):
            return False
        if source[index] == "her" and not _has_certain_case(source, index, name_parts):
            return False
        if not is_named and _introduces_person(previous_text, pronoun, name_parts):
            return False
    return True


def _has_certain_case(source: Sentence, index: int, name_parts: frozenset[str]) -> bool:
    """Return whether the "her" at `index` is clearly an object or clearly a possessive.

    In "Loss taught her patience" it may be either. After the character's own verb, an object
    would be "herself".
    """
    if not is_content_word(source[index - 1]) or not is_content_word(source[index + 1]):
        return True
    subject = index - 2
    while is_adverb(source[subject]) or source[subject] in AUXILIARIES:
        subject -= 1
    return (
        subject < 0
        or source[subject] == "she"
        or source.get_original_token(subject) in name_parts
        or (source[subject] in COORDINATORS and is_personal_verb(source[index - 1]))
    )


def _introduces_person(text: str, pronoun: str, name_parts: frozenset[str]) -> bool:
    """Return whether `text` makes another person the likely antecedent of `pronoun`."""
    sentence = Sentence(text)
    if text.startswith(("I ", "I'")):  # the subject stays the antecedent, except after "a son"
        return any(
            sentence[index] in ("a", "an", "one")
            and any(pronoun in _get_genders(sentence, index + step) for step in (1, 2))
            for index in range(len(sentence))
        )
    if text.startswith("My name is "):
        return False
    if sentence[0] in ("my", "it", "they", "there"):
        return _mentions_person(sentence, len(sentence), pronoun, name_parts)
    return bool(text) and not _FIRST_PERSON.search(text)


def _get_genders(sentence: Sentence, index: int) -> frozenset[str]:
    """Return the pronouns that agree with the noun at `index`, unless it modifies the next one."""
    if sentence[index + 1] in RELATIVES:  # "twin sister"
        return frozenset()
    return RELATIVES.get(sentence[index].removesuffix("'s"), frozenset())


def _mentions_person(
    sentence: Sentence, end: int, pronoun: str, name_parts: frozenset[str]
) -> bool:
    """Return whether a token before `end` may be another person that `pronoun` agrees with."""
    for index in range(end):
        token = sentence.get_original_token(index).removesuffix("'s")
        if pronoun in _get_genders(sentence, index):
            return True
        is_name = index > 0 and token.istitle() and token not in name_parts
        before = sentence.get_original_token(index - 1)
        # In "her son Tom", the noun has already decided whether `pronoun` agrees with the name.
        is_place = before in ("in", "at", "on", "from", "of", "near", "a", "an", "the")
        if is_name and not (before.istitle() or is_place or before in RELATIVES):
            return True
    return False
