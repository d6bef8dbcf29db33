"""Find a third-person persona's subject, and the pronouns that refer to somebody else."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from incharacter.voice.grammar import (
    AUXILIARIES,
    DETERMINERS,
    Sentence,
    build_word_set,
    has_s_ending,
    is_adverb,
    is_content_word,
    is_personal_verb,
)

GENDER = dict.fromkeys(build_word_set("she her hers herself"), "she") | dict.fromkeys(
    build_word_set("he him his himself"), "he"
)
_BOTH_GENDERS = frozenset(("she", "he"))
RELATIVES = (
    dict.fromkeys(
        build_word_set(
            "mother mom mum sister daughter wife girlfriend fiancée aunt niece grandmother "
            "grandma granddaughter stepmother"
        ),
        frozenset({"she"}),
    )
    | dict.fromkeys(
        build_word_set(
            "father dad brother son husband boyfriend fiancé uncle nephew grandfather grandpa "
            "grandson stepfather"
        ),
        frozenset({"he"}),
    )
    | dict.fromkeys(
        build_word_set(
            "friend partner spouse cousin twin child baby boss colleague neighbor neighbour "
            "roommate user customer pet dog puppy cat kitten horse"
        ),
        _BOTH_GENDERS,
    )
)
_TITLES = build_word_set(
    "mr mrs ms miss dr doctor prof professor captain sir dame lady lord king queen prince "
    "princess detective officer sergeant"
)
_NAME_WORD = r"[^\W\d_a-z][^\W\d_]*(?:-\w+|'[A-Z]\w+)?"
_NAME_PARTICLE = r"(?:van|von|de|da|the|of)"
NAME = rf"(?:(?:Mrs?|Ms|Dr|Prof)\. )?{_NAME_WORD}(?: (?:{_NAME_PARTICLE} )?{_NAME_WORD}){{0,3}}"
_OPENING_NAME = re.compile(rf"({NAME})(?='s |,| )")
_INTRODUCTION = re.compile(rf"(?:(?:H(?:er|is)|My) name is|This is|Meet) ({NAME})[.,! ]")
_SELF_INTRODUCTION = re.compile(
    r"(?:^(?i:(?:assistant |bot |persona |character )?name|character|persona): "
    r"|(?i:^my|^your|whose) name is "
    r"|^You(?: are|'re) (?:playing )?|^You (?:will )?(?:play|portray) |^You(?: will|'ll) be "
    r"|^The character(?: is|:) "
    rf"|(?i:\b(?:act|role-?play) as) )({NAME})(?=[,.!:;]| \(| (?:and|from|of|in) |$)"
    rf"|^I(?: am|'m) ({NAME}), (?:an?|the) "
)
_BARE_INTRODUCTION = re.compile(rf"(?:(?:Hi|Hello|Hey)[,!] )?I(?: am|'m) ({NAME})(?=[.,!]| and )")
# The capitalised adjectives of "I am Italian.": nationalities, religions and star signs.
_PROPER_ADJECTIVE = re.compile(
    r"[A-Z]+|\w{2,}(?:[^mn]ish|ese|ist)|\w{4,}(?:ian|ean|can|ic|ino)|\w*(?:aeli|aqi|stani|eshi)"
    r"|(?:Ir|Dan|Span|Finn|Corn|Flem|Am)ish|Indian|Asian|Syrian|Korean|French|German|Dutch|Greek|Swiss"
    r"|Welsh|Czech|Thai|Cuban|Kenyan|Texan|Arab|Saudi|Maori|Black|White|Deaf|Muslim|Hindu|Sikh"
    r"|Mormon|Protestant|Orthodox|Vegan|Aries|Taurus|Gemini|Virgo|Libra|Scorpio|Capricorn|Pisces"
)
_AUTHOR_REQUEST = re.compile(r"I (?:want|need) you to |(?:You(?: are|'re)|Act as|Be) my ")
_DESCRIBES_PERSON = re.compile(
    r", \d+,|, an? [^,]+, [a-z]+s |"
    r" (?:(?:is|was) (?:an? |\d|from |born |married |\w+[ -]years?\b)|has |grew )"
)
_NAMES_SOMEONE = re.compile(r"\b(?:(?:married|engaged) to|loves|married|dating|with) [A-Z]")


class Line(NamedTuple):
    text: str
    opens_fact: bool


class Subject(NamedTuple):
    name: str
    """Empty where the persona only says "she" or "he"."""
    pronouns: list[str]
    """For each sentence: "she" or "he" if that pronoun refers to the character, or else ""."""


def split_name(name: str) -> frozenset[str]:
    return frozenset(name.replace(".", "").split())


def strip_title(name: str) -> str:
    """Return `name` without its title, unless only a surname would remain."""
    first, *rest = name.split()
    return " ".join(rest) if len(rest) > 1 and first.lower().rstrip(".") in _TITLES else name


def get_subject_pronoun(word: str) -> str:
    return GENDER.get(word.partition("'")[0], "")


def find_subject(lines: Sequence[Line], name: str = "") -> Subject:
    parsed = [Sentence(line.text) for line in lines]
    name = name or _find_name(parsed)
    parts = split_name(name)
    foreign_pronouns = list(_find_foreign_pronouns(lines, parsed, parts))
    votes = Counter[str]()
    for sentence, others in zip(parsed, foreign_pronouns, strict=True):
        pronoun = next(
            filter(None, (get_subject_pronoun(sentence[i]) for i in range(len(sentence)))), ""
        )
        if pronoun and pronoun not in others and not _is_about_another(sentence, parts):
            # "Mira loves her job" is stronger evidence than a sentence that starts with "She".
            has_possessive = sentence.get_original_token(0) in parts and {"his", "her"} & set(
                sentence.text.split()
            )
            votes[pronoun] += 3 if has_possessive else 1
    gender = max(votes, key=votes.__getitem__, default="")
    return Subject(name, ["" if gender in others else gender for others in foreign_pronouns])


def find_introduced_name(texts: Sequence[str], is_first_person: bool) -> str:
    """Return the name that `texts` give their character, or else "".

    If `is_first_person`, the subject of a third-person sentence is somebody else.
    """
    if any(map(_AUTHOR_REQUEST.match, texts)):  # the "I" of "You are my coach." is the user
        texts = [text for text in texts if not text.startswith(("My ", "I am ", "I'm "))]
    for text in texts:
        if introduction := _SELF_INTRODUCTION.search(text):
            return introduction[1] or introduction[2]
    if not is_first_person:
        return _find_name([Sentence(text) for text in texts])
    names = (match[1] for match in map(_BARE_INTRODUCTION.match, texts) if match)
    return next((name for name in names if not _is_proper_adjective(name)), "")


def find_person_subject(text: str) -> str:
    """Return the name that the sentence `text` describes, as in "Bram is a smith.", or else ""."""
    return _find_name([Sentence(text)]) if _OPENING_NAME.match(text) else ""


def _is_proper_adjective(text: str) -> bool:
    return bool(_PROPER_ADJECTIVE.fullmatch(re.split("[ -]", text)[-1]))


def _find_name(parsed: Sequence[Sentence]) -> str:
    for index, sentence in enumerate(parsed):
        if (introduced := _INTRODUCTION.match(sentence.text)) and not (
            index and _get_introduced_genders(parsed[index - 1])
        ):
            return introduced[1]
    if not parsed or not (name := _find_opening_name(parsed[0])):
        return ""
    rest, parts = parsed[0].text[len(name) :], split_name(name)
    predicate = Sentence(rest)
    verb = predicate[predicate.skip_adverbs(0)]
    if verb in ("are", "were", "have"):
        return ""
    # Any word is capitalised at the start of a sentence, so a name needs further evidence.
    referred_to = any(get_subject_pronoun(s[i]) for s in parsed for i in range(len(s))) or any(
        s.get_original_token(0) in parts for s in parsed[1:]
    )
    is_activity = name.endswith("ing") and not referred_to
    describes_person = is_personal_verb(verb) or _DESCRIBES_PERSON.match(rest)
    has_title = parsed[0][0] in _TITLES
    return name if (referred_to or describes_person or has_title) and not is_activity else ""


def _find_opening_name(sentence: Sentence) -> str:
    """Return the capitalised words that are the subject of `sentence`, or else ""."""
    found = _OPENING_NAME.match(sentence.text)
    first = sentence[0].removesuffix("'s")
    if not found or not found[1][0].isupper() or is_personal_verb(first):
        return ""
    if not is_content_word(first) and first not in ("will", "may"):
        return ""
    rest = Sentence(sentence.text[found.end() :])
    if rest[0] == ",":  # "Mira, 34, is", but not "Luckily, she is"
        return found[1] if rest[1] in ("a", "an", "who") or rest[1].isdigit() else ""
    verb = rest[rest.skip_adverbs(0)]
    finite = verb in AUXILIARIES or has_s_ending(verb) or verb.endswith("ed") or verb == "grew"
    return found[1] if finite or (rest[0] == "'" and not is_adverb(first)) else ""


def _find_foreign_pronouns(
    lines: Sequence[Line], parsed: Sequence[Sentence], name: frozenset[str]
) -> Iterator[frozenset[str]]:
    """Yield, for each sentence, the pronouns that may refer to another person or a pet."""
    others: frozenset[str] = frozenset()
    character_pronoun = ""
    for line, sentence in zip(lines, parsed, strict=True):
        # List items are independent, but "He" after "Mira has a brother." is the brother.
        if sentence.get_original_token(0).removesuffix("'s") in name or (
            line.opens_fact and (len(others) > 1 or character_pronoun in others)
        ):
            others = frozenset()
        opening = get_subject_pronoun(sentence[0])
        others &= {opening}
        if sentence[0] in ("her", "his") and _get_subject_genders(sentence, name):
            others = frozenset()
        yield others
        if opening and not others:
            character_pronoun = opening
        others = (
            _get_subject_genders(sentence, name)
            or _get_introduced_genders(sentence)
            or (_BOTH_GENDERS if _NAMES_SOMEONE.search(line.text) and not opening else others)
        )


def _get_subject_genders(sentence: Sentence, name: frozenset[str]) -> frozenset[str]:
    """Return the pronouns that agree with the subject of `sentence`, if it is not `name`."""
    if sentence[0] in DETERMINERS or sentence[0].endswith("'s"):
        return _get_noun_genders(sentence, 1)
    return _BOTH_GENDERS if _is_about_another(sentence, name) else frozenset()


def _is_about_another(sentence: Sentence, name: frozenset[str]) -> bool:
    other = _find_opening_name(sentence)
    return bool(other) and name.isdisjoint(split_name(other))


def _get_introduced_genders(sentence: Sentence) -> frozenset[str]:
    for index in range(len(sentence)):
        if sentence[index] in ("has", "owns") and sentence[index + 1] in ("a", "an", "one"):
            return _get_noun_genders(sentence, index + 2)
    return frozenset()


def _get_noun_genders(sentence: Sentence, start: int) -> frozenset[str]:
    found: frozenset[str] = frozenset()
    for index in range(start, start + 3):
        word = sentence[index].removesuffix("'s")
        if not is_content_word(word) or has_s_ending(word):
            break
        found = RELATIVES.get(word, found)
    return found


def has_other_subject(sentence: Sentence, name: frozenset[str], pronoun: str) -> bool:
    """Return whether `pronoun` may refer to another subject, as in "Her sister says she…"."""
    return _get_subject_genders(sentence, name) == {pronoun}
