"""Convert the third person to the first: "Mira lives in Oslo." gives "I live in Oslo."."""

from incharacter.voice.grammar import (
    AUXILIARIES,
    COORDINATORS,
    DETERMINERS,
    PREPOSITIONS,
    SUBORDINATORS,
    Sentence,
    apply_verb_agreement,
    build_word_set,
    has_s_ending,
    is_content_word,
    is_has_contraction,
)
from incharacter.voice.subject import get_subject_pronoun, has_other_subject, split_name

_NAMING_WORDS = build_word_set("is am called named as call calls meet")


def convert_third_person(text: str, name: str, pronoun: str) -> str:
    """Return `text` with `name` and `pronoun` ("she", "he" or "") in the first person."""
    sentence, parts = Sentence(text), split_name(name)
    is_pronoun_ambiguous = has_other_subject(sentence, parts, pronoun)
    has_first_person_subject, index = sentence[0] == "i", 0
    while index < len(sentence):
        word = sentence[index]
        if (last_index := _find_name_end(sentence, index, parts)) is not None:
            # In "She was born in Georgia", a Georgia is not her own object.
            if not (has_first_person_subject and _is_bare_object(sentence, index, last_index)):
                has_first_person_subject |= _replace_name(sentence, index, last_index)
            index = last_index
        elif pronoun and get_subject_pronoun(word) == pronoun:
            if word == "him" or (
                word == "her" and _is_object(sentence, index, has_first_person_subject)
            ):
                if not has_first_person_subject:  # in "She calls her daily" they are two people
                    sentence[index] = "me"
            elif not (is_pronoun_ambiguous and index):
                has_first_person_subject |= _replace_pronoun(sentence, index)
        elif has_first_person_subject and (
            word in SUBORDINATORS or word in COORDINATORS or word == ","
        ):
            has_first_person_subject = sentence[index + 1] not in DETERMINERS and word != "who"
        index += 1
    return sentence.render()


def _find_name_end(sentence: Sentence, start: int, parts: frozenset[str]) -> int | None:
    """Return the last index of the character's name if it starts at `start`, or else None."""
    index = start
    while sentence.get_original_token(index) in parts and index < start + 6:
        index += (
            2
            if sentence[index + 1] == "." and sentence.get_original_token(index + 2) in parts
            else 1
        )
    if sentence.get_original_token(index).removesuffix("'s") in parts and sentence[index].endswith(
        "'s"
    ):
        index += 1
    if (
        index == start
        or sentence.get_original_token(start).islower()
        or sentence[start - 1] in DETERMINERS
    ):
        return None
    before = sentence.get_original_token(start - 1)
    before = sentence.get_original_token(start - 2) if before == "." else before  # "Mrs. Lee"
    follows_name = before.istitle() and is_content_word(before.lower())
    leads_name = sentence.get_original_token(index).istitle() and not sentence[index - 1].endswith(
        "'s"
    )
    return None if follows_name or leads_name or before.lower() in _NAMING_WORDS else index - 1


def _is_bare_object(sentence: Sentence, first_index: int, last_index: int) -> bool:
    return sentence[first_index - 1] in PREPOSITIONS - SUBORDINATORS and not sentence[
        last_index
    ].endswith("'s")


def _replace_name(sentence: Sentence, first_index: int, last_index: int) -> bool:
    """Replace the name from `first_index` to `last_index`. Return whether it is a subject."""
    for index in range(first_index + 1, last_index + 1):
        sentence[index] = ""
    before, after = sentence[first_index - 1], sentence[sentence.skip_adverbs(last_index + 1)]
    if sentence[last_index].endswith("'s"):
        if is_content_word(after) and not after.isdigit() and after not in ("been", "got"):
            sentence[first_index] = "my"
            return False
        sentence[first_index] = "I've" if is_has_contraction(sentence, last_index) else "I'm"
    elif not before or (
        (
            before not in PREPOSITIONS - SUBORDINATORS
            and (after in AUXILIARIES or has_s_ending(after) or after.endswith("ed"))
        )
        or (before == "and" and is_content_word(after))
    ):
        sentence[first_index] = "I"
    else:
        sentence[first_index] = "me"
        return False
    if "and" not in (before, sentence[last_index + 1]) or after not in ("are", "were", "and"):
        apply_verb_agreement(sentence, last_index + 1, third_person=True)
    return True


def _replace_pronoun(sentence: Sentence, index: int) -> bool:
    """Replace the pronoun at `index`. Return whether it is a subject."""
    word, _, contraction = sentence[index].partition("'")
    if word.endswith("self"):
        sentence[index] = "myself"
    elif word not in ("she", "he"):
        is_standalone = word == "hers" or not sentence[index + 1][:1].isalnum()
        sentence[index] = "mine" if is_standalone else "my"
    else:
        if contraction == "s":
            contraction = "ve" if is_has_contraction(sentence, index) else "m"
        sentence[index] = f"I'{contraction}" if contraction else "I"
        if sentence[index + 1] != "and":
            apply_verb_agreement(sentence, index + (not contraction), third_person=True)
        return True
    return False


def _is_object(sentence: Sentence, index: int, has_first_person_subject: bool) -> bool:
    """Return whether the "her" at `index` is an object ("me"), not a possessive ("my")."""
    before, after = sentence[index - 1], sentence[index + 1]
    if not before:
        return False
    # "Rain makes her sleep", but "she makes her living"
    is_causative = (
        before in ("call", "calls", "make", "makes", "made") and not has_first_person_subject
    )
    if after in ("a", "an", "the") or is_causative:
        return after != "own"
    following = sentence[sentence.skip_adverbs(index + 1)]
    return not (
        is_content_word(following) or following in DETERMINERS or after in ("first", "back")
    )
