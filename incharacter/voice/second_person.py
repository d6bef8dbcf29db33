"""Convert the second person to the first: "You are a nurse." gives "I am a nurse."."""

from incharacter.voice.grammar import (
    AUXILIARIES,
    COORDINATORS,
    PERSONAL_VERBS,
    PREPOSITIONS,
    SUBORDINATORS,
    Sentence,
    apply_verb_agreement,
    build_word_set,
    conjugate_first_person,
    is_content_word,
)

_PRONOUN_REPLACEMENTS = {
    "your": "my",
    "yours": "mine",
    "yourself": "myself",
    "you're": "I'm",
    "you've": "I've",
    "you'd": "I'd",
    "you'll": "I'll",
    # The author of "You are my tutor." is the bot's partner.
    "my": "your",
    "me": "you",
    "mine": "yours",
    "myself": "yourself",
}
_AUTHOR_PRONOUN_REPLACEMENTS = {
    "i": "you",
    "i'm": "you're",
    "i've": "you've",
    "i'd": "you'd",
    "i'll": "you'll",
}
_SECOND_PERSON_VERBS = {"am": "are", "was": "were", "wasn't": "weren't"}
_TAKES_CLAUSE = build_word_set("say said think thought know knew believe wish hope feel felt claim")
_TAKES_INFINITIVE = build_word_set("make made let help helped see saw hear heard watch watched")


def convert_second_person(text: str) -> str:
    sentence = Sentence(text)
    for index in range(len(sentence)):
        word = sentence[index]
        if _is_invariant(sentence, index):
            continue
        if word in _AUTHOR_PRONOUN_REPLACEMENTS:
            sentence[index] = _AUTHOR_PRONOUN_REPLACEMENTS[word]
            if sentence[verb := sentence.skip_adverbs(index + 1)] in _SECOND_PERSON_VERBS:
                sentence[verb] = _SECOND_PERSON_VERBS[sentence[verb]]
        elif word in _PRONOUN_REPLACEMENTS:
            sentence[index] = _PRONOUN_REPLACEMENTS[word]
        elif word == "you":
            sentence[index] = "I" if _is_subject(sentence, index) else "me"
        if word == "you're" or (word == "you" and _is_subject(sentence, index)):
            _apply_singular_agreement(sentence, index)
    return sentence.render()


def _is_invariant(sentence: Sentence, index: int) -> bool:
    """Return whether the token at `index` is in "you and I", or in a name ("World War I")."""
    before, original_token = (
        sentence.get_original_token(index - 1),
        sentence.get_original_token(index),
    )
    if any(
        [sentence[i + step] for step in range(3)] == ["you", "and", "i"] for i in (index, index - 2)
    ):
        return True
    if sentence[index] in _AUTHOR_PRONOUN_REPLACEMENTS:
        return index > 1 and before.istitle()
    if sentence[index] == "mine":  # "a coal mine"
        return before.lower() not in ("of", "is", "are", "was", "were", "and", "than", "like")
    return original_token[0].isupper() and (before.isalnum() or before == ",")


def _apply_singular_agreement(sentence: Sentence, index: int) -> None:
    if sentence[index + 1] != "and":
        apply_verb_agreement(sentence, index + 1, third_person=False)


def _is_subject(sentence: Sentence, index: int) -> bool:
    before, after = sentence[index - 1], sentence[sentence.skip_adverbs(index + 1)]
    if not before[:1].isalnum():
        return True
    if before in PREPOSITIONS and before not in SUBORDINATORS:
        return False
    if after in AUXILIARIES:
        return True
    if not is_content_word(after) and after != "like":
        return False
    verb = conjugate_first_person(before)
    if before in SUBORDINATORS or before in COORDINATORS or verb in _TAKES_CLAUSE:
        return True
    # "the town you love", but "rain makes you sleep"
    return after in PERSONAL_VERBS and verb not in _TAKES_INFINITIVE
